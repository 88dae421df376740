"""Random edits and faults against real API servers, judged by an oracle. See docs/chaos.md.

testbed.py    the clusters, their proxies and the controller's replicas
proxy.py      a loopback proxy in front of an API server
network.py    what can go wrong in that proxy
faults.py     which faults strike, and for how long
users.py      what people do meanwhile
model.py      what the design allows and requires, given what they did
history.py    the oracle's reading of the audit logs: was each write allowed?
rollouts.py   the same for staged rollouts, and a stand-in for kubelets
writers.py    the same for Leases: has any resource had two writers?
oracle.py     the oracle's reading of the servers: is everything right in the end?
run.py        rounds of all that
trace.py      what happened to one object in a run that failed
churn.py      the long run that looks for leaks
"""
