"""Fixtures and options of the end-to-end suite. Start with harness/__init__.py."""

import os
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from federation.sandbox import Sandbox, host_and_members
from tests.e2e.harness import SYSTEM, Fleet, plain, unique
from tests.e2e.harness.existing import existing_clusters

# Many servers share a few cores. With these, each takes about a quarter less CPU.
_GO_RUNTIME = {"GOMAXPROCS": "1", "GOGC": "400", "GOMEMLIMIT": "350MiB"}

_live_fleets = []


def pytest_addoption(parser):
    add = parser.getgroup("federation").addoption
    add("--kubernetes-version", default="", help="1.31 for all, or host,member1,member2")
    add("--kubeconfig", type=Path, help="use these disposable clusters instead of a sandbox")
    add("--host-context", help="the host's context in --kubeconfig")
    add("--member-contexts", default="", help="two more contexts, separated by a comma")


def pytest_configure(config):
    for name, value in _GO_RUNTIME.items():
        os.environ.setdefault(name, value)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or every process compiles the source anew.

    option = config.option
    if not (option.kubeconfig or option.host_context or option.member_contexts):
        return
    contexts = {option.host_context, *option.member_contexts.split(",")}
    if not (option.kubeconfig and all(contexts) and len(contexts) == 3):
        raise pytest.UsageError(
            "name three clusters: --kubeconfig=FILE --host-context=A --member-contexts=B,C"
        )
    if option.kubernetes_version or config.getoption("numprocesses", None):
        raise pytest.UsageError("--kubernetes-version and -n need a sandbox; drop --kubeconfig")


def pytest_collection_modifyitems(items):
    """Orders the files: those with clusters of their own first, those on the shared fleet last.

    The first kind are the longest, so no worker is left with one at the end. And the shared fleet,
    which uses CPU even when idle, starts as late as it can.
    """
    files = defaultdict(list)
    for item in items:
        files[item.path].append(item)

    def rank(tests):
        fixtures = {name for test in tests for name in test.fixturenames}
        shared = "fleet" in fixtures
        return shared, fixtures.isdisjoint({"private_fleet", "module_fleet"}), -len(tests) * shared

    items[:] = [test for tests in sorted(files.values(), key=rank) for test in tests]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed:
        for controller in (c for fleet in _live_fleets for c in fleet.controllers):
            if tail := controller.tail():
                report.sections.append((f"end of {controller.process.log.name}", tail))
    return report


@pytest.fixture(scope="session")
def fleet(pytestconfig, tmp_path_factory):
    """The shared Fleet: installed, with host, member1 (region=eu) and member2 (region=us) joined
    and Ready, and the controller running.

    After each test, clusters are thawed and started; extra members are unjoined; the three
    KubeFedClusters, their Secrets, KubeFedConfig and the default type configs are put back; and the
    controller runs with default flags. Anything else outside its namespace, a test removes itself.
    """
    with _fleet(pytestconfig, tmp_path_factory) as shared:
        yield shared.set_up()


@pytest.fixture(scope="module")
def clusters(pytestconfig, tmp_path_factory):
    """A Fleet for the tests of one module, with nothing installed. It is not that of `fleet`.

    Clusters are thawed and started after each test, but keep what earlier tests wrote. With
    --kubeconfig, these are the same clusters as those of `fleet`.
    """
    with _fleet(pytestconfig, tmp_path_factory) as shared:
        yield shared


@pytest.fixture
def private_fleet(pytestconfig, tmp_path_factory):
    """Makes a Fleet for one test to wreck. It takes seconds, so ask for no more than you need.

    private_fleet(members=1)                set up like `fleet`
    private_fleet(members=0, bare=True)     a new host and nothing else; `.set_up()` can follow

    Other keywords are those of ClusterSpec: `controllers`, `apiserver_flags`.
    """
    yield from _fleet_maker(pytestconfig, tmp_path_factory)


@pytest.fixture(scope="module")
def module_fleet(pytestconfig, tmp_path_factory):
    """Like `private_fleet`, but what it makes lasts for all the tests of a module."""
    yield from _fleet_maker(pytestconfig, tmp_path_factory)


@pytest.fixture
def enable(fleet):
    """`enable("limitranges")` federates one more type in `fleet`, and returns its new CRD."""
    with ExitStack() as stack:

        def enable_type(name):
            fleet.cli("enable", name)
            stack.callback(fleet.host.delete, "FederatedTypeConfig", SYSTEM, name)
            crd = f"federated{name.partition('.')[0]}.types.kubefed.io"
            stack.callback(fleet.host.delete, "CustomResourceDefinition", crd, wait=True)
            return fleet.host.get("CustomResourceDefinition", crd)

        yield enable_type


@pytest.fixture
def limit_rights(fleet):
    """`limit_rights(member, {"configmaps": ["get"]})` gives the controller only those rights there.

    It keeps all rights over namespaces, and is restarted, since open watches outlive a grant.
    """
    with ExitStack() as stack:

        def limit(member, rights):
            name, rbac = unique("limited"), "rbac.authorization.k8s.io/v1"
            rules = [
                {"apiGroups": ["*"], "resources": [resource], "verbs": verbs}
                for resource, verbs in ({"namespaces": ["*"]} | rights).items()
            ]
            subjects = [{"kind": "ServiceAccount", "namespace": "default", "name": name}]
            role = {"kind": "ClusterRole", "name": name}
            for obj in (
                plain("ClusterRole", None, name, rbac, rules=rules),
                plain("ClusterRoleBinding", None, name, rbac, subjects=subjects, roleRef=role),
                account := plain("ServiceAccount", "default", name),
            ):
                stack.callback(member.delete, member.create(obj))
            answer = member.request("POST", f"{member.path(account)}/token", {"spec": {}})
            fleet.controller.stop()
            token = {"stringData": {"token": answer["status"]["token"]}}
            fleet.host.patch("Secret", SYSTEM, member.name, token)
            fleet.controller.start()
            stack.callback(fleet.controller.stop)

        yield limit


@pytest.fixture
def namespace(fleet, pytestconfig):
    """The name of a new namespace, which a FederatedNamespace has put in every cluster.

    Its federated resources are deleted after the test. In a sandbox, the namespace itself stays.
    """
    name = fleet.new_namespace()
    yield name
    fleet.host.revive()
    if pytestconfig.option.kubeconfig:  # These clusters run pods, and outlive the tests.
        fleet.host.delete("Namespace", name)
    else:
        fleet.clear_namespace(name)


@pytest.fixture(autouse=True)
def _restore_shared_fleets(request):
    names = {"fleet", "clusters"}.intersection(request.fixturenames)
    with ExitStack() as stack:
        for name in names:
            stack.callback(request.getfixturevalue(name).restore)
        yield


def _fleet_maker(config, tmp_path_factory):
    if config.option.kubeconfig:
        pytest.skip("needs a sandbox of its own")
    with ExitStack() as stack:

        def make(members=2, bare=False, **spec):
            made = stack.enter_context(_fleet(config, tmp_path_factory, members, **spec))
            return made if bare else made.set_up()

        yield make


@contextmanager
def _fleet(config, tmp_path_factory, members=2, **spec):
    option = config.option
    folder = tmp_path_factory.mktemp("sandbox")
    with ExitStack() as stack:
        if option.kubeconfig:
            names = ("host", "member1", "member2")
            contexts = [option.host_context, *option.member_contexts.split(",")]
            named = dict(zip(names, contexts, strict=True))
            found = stack.enter_context(existing_clusters(option.kubeconfig, named, folder))
            # A sandbox without clusters still sees to it that no controller outlives the run.
            made = Fleet(stack.enter_context(Sandbox.up(folder, [])), found)
            stack.callback(made.controller.stop)  # The next run need not wait for the Lease.
        else:
            versions = option.kubernetes_version.replace(",", " ").split()
            if len(versions) == 3:  # A private fleet may be smaller or larger.
                versions = [versions[min(i, 2)] for i in range(members + 1)]
            specs = host_and_members(members, versions, **{"audit": True} | spec)
            made = Fleet(stack.enter_context(Sandbox.up(folder, specs)))
            # This frees their fork servers for the next fleet.
            stack.callback(lambda: [each.kill() for each in made.controllers])
        _live_fleets.append(made)
        stack.callback(_live_fleets.remove, made)
        yield made
