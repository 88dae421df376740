"""Random edits and faults against real API servers, judged by an oracle. See docs/chaos.md.

testbed.py    the clusters, their proxies and the controller's replicas
proxy.py      a loopback proxy in front of an API server
network.py    what can go wrong in that proxy
faults.py     which faults strike, and for how long
users.py      what people do meanwhile
model.py      what the design allows and requires, given what they did
history.py    checks in the audit logs that each write was allowed
rollouts.py   checks staged rollouts, and holds a stand-in for kubelets
writers.py    checks against the Leases that no resource has had two writers
budget.py     checks that deletions stayed within the budget
tenant.py     a tenant who writes hostile specs
oracle.py     checks in the servers that everything is right in the end
run.py        runs rounds of edits and faults, with a check after each
trace.py      prints what happened to one object in a run that failed
churn.py      the long run that looks for leaks
"""
