"""What the Helm chart renders keeps every shard served, and is understood by the binary."""

import re
import subprocess
import unittest
from collections import defaultdict
from pathlib import Path

import yaml

ROOT = Path(__file__).resolve().parents[2]
BINARY = ROOT / "target/debug/quadrat"
RULES = ROOT / "deploy/prometheus/alerts.yaml"
LEAST = "image=quadrat,store.url=s3://bucket,tokens.existingSecret=tokens"
EVERYTHING = "tls.existingSecret=tls,store.instanceCredentials=true,monitoring.podMonitor=true"
DNS_CACHE_SECONDS = 30


def helm_template(*settings):
    command = ["helm", "template", "q", ROOT / "deploy/helm/quadrat", f"--set={LEAST}"]
    command += [f"--set-file=monitoring.rules={RULES}", *(f"--set={each}" for each in settings)]
    return subprocess.run(command, check=False, capture_output=True, text=True)


def render(*settings):
    """The objects, by kind."""
    done = helm_template(*settings)
    assert done.returncode == 0, done.stderr
    objects = defaultdict(list)
    for each in filter(None, yaml.safe_load_all(done.stdout)):
        objects[each["kind"]].append(each)
    return objects


def pods(objects):
    return [each["spec"]["template"] for each in objects["StatefulSet"] + objects["Deployment"]]


def container(pod):
    return pod["spec"]["containers"][0]


def variables(pod):
    return {each["name"]: each.get("value", "") for each in container(pod)["env"]}


def role(pod):
    return variables(pod).get("QUADRAT_SHARD"), variables(pod).get("QUADRAT_SHARDS")


def selected(objects, labels):
    """The roles of the pods that have these labels."""
    return [
        role(pod) for pod in pods(objects) if labels.items() <= pod["metadata"]["labels"].items()
    ]


def known_variables(command):
    usage = subprocess.check_output([BINARY, command, "--help"], text=True)
    return set(re.findall(r"\[env:\s+(\w+)", usage))


class Chart(unittest.TestCase):
    def test_while_resharding_merge_servers_find_both_sets_under_one_name(self):
        objects = render("shard.counts={2,5}")
        name, _ = variables(pods(objects)[-1])["QUADRAT_SHARD_SERVERS"].split(":")
        [service] = [
            each["spec"] for each in objects["Service"] if each["metadata"]["name"] == name
        ]
        self.assertEqual(service["clusterIP"], "None")
        both = [(str(shard), str(count)) for count in (2, 5) for shard in range(count)]
        self.assertCountEqual(selected(objects, service["selector"]), both)

    def test_only_merge_servers_open_the_port_for_postgresql_and_it_can_be_left_shut(self):
        for setting, wanted in [("true", [7432]), ("false", [])]:
            objects = render(f"merge.postgres={setting}")
            published = [port for it in objects["Service"] for port in it["spec"]["ports"]]
            self.assertEqual([it["port"] for it in published if it["name"] == "postgres"], wanted)
            addresses = [variables(pod).get("QUADRAT_POSTGRES") for pod in pods(objects)]
            self.assertEqual([int(it.split(":")[1]) for it in addresses if it], wanted)

    def test_resharding_restarts_no_server(self):
        during = pods(render("shard.counts={2,5}"))
        for pod in pods(render("shard.counts={2}")) + pods(render("shard.counts={5}")):
            self.assertIn(pod, during)

    def test_each_shard_has_a_budget_of_its_own(self):
        objects = render("shard.counts={2,5}")
        budgets = [each["spec"] for each in objects["PodDisruptionBudget"]]
        self.assertEqual({budget["maxUnavailable"] for budget in budgets}, {1})
        covered = [selected(objects, budget["selector"]["matchLabels"]) for budget in budgets]
        self.assertCountEqual(covered, [[role(pod)] for pod in pods(objects)])

    def test_a_shard_server_shuns_the_node_of_its_replica_and_no_other(self):
        objects = render()
        for pod in pods(objects)[:3]:
            apart = pod["spec"]["affinity"]["podAntiAffinity"]
            [term] = apart["requiredDuringSchedulingIgnoredDuringExecution"]
            self.assertEqual(selected(objects, term["labelSelector"]["matchLabels"]), [role(pod)])

    def test_a_replica_may_go_only_once_the_other_is_ready_and_in_dns(self):
        for each in render()["StatefulSet"]:
            self.assertEqual(each["spec"]["podManagementPolicy"], "OrderedReady")
            probe = container(each["spec"]["template"])["readinessProbe"]
            self.assertGreater(probe["initialDelaySeconds"], DNS_CACHE_SECONDS)

    def test_a_server_has_a_memory_limit_and_a_budget_only_if_given_one(self):
        shard, merge = pods(render("shard.counts={1},merge.memoryBudget=1GiB"))
        self.assertNotIn("QUADRAT_MEMORY_BUDGET", variables(shard))
        self.assertEqual(variables(merge)["QUADRAT_MEMORY_BUDGET"], "1GiB")
        for pod in (shard, merge):
            self.assertIn("memory", container(pod)["resources"]["limits"])

    def test_the_ingest_token_is_optional(self):
        tokens = "tokens.existingSecret=,tokens.token=a,tokens.readToken=b"
        for given, stored in [("", None), ("c", "Yw==")]:
            objects = render(tokens, f"tokens.ingestToken={given}")
            [secret] = objects["Secret"]
            source = container(pods(objects)[-1])["env"][-1]["valueFrom"]["secretKeyRef"]
            self.assertEqual(source["name"], secret["metadata"]["name"])
            self.assertEqual(secret["data"].get(source["key"]), stored)
            self.assertTrue(source["optional"])

    def test_every_path_that_a_variable_names_is_mounted(self):
        folder = "store.url=,store.existingClaim=shared,shard.cache.persistent=false"
        for pod in pods(render(EVERYTHING, folder)):
            mounts = container(pod)["volumeMounts"]
            names = [[each["name"] for each in both] for both in (mounts, pod["spec"]["volumes"])]
            self.assertCountEqual(*names)
            for path in filter(lambda value: value.startswith("/"), variables(pod).values()):
                self.assertTrue(path.startswith(tuple(each["mountPath"] for each in mounts)), path)
            self.assertEqual(container(pod)["readinessProbe"]["httpGet"]["scheme"], "HTTPS")

    def test_a_value_stays_as_it_was_given(self):
        settings = "env.A=a: 'b' #c,env.B=1,merge.env.B=10000000,merge.env.C=false"
        given = {"A": "a: 'b' #c", "B": "10000000", "C": "false"}
        self.assertLessEqual(given.items(), variables(pods(render(settings))[-1]).items())

    def test_the_rules_are_passed_on_whole(self):
        [rule] = render()["PrometheusRule"]
        self.assertEqual(rule["spec"], yaml.safe_load(RULES.read_text()))

    def test_wrong_values_are_refused_by_name(self):
        for setting, named in [
            ("image=", "set image"),
            ("store.url=", "one of store.url and"),
            ("store.existingClaim=shared", "one of store.url and"),
            ("store.url=/data", "must start with s3://"),
            ("tokens.existingSecret=,tokens.token=alone", "tokens.readToken"),
            ("shard.counts={3,3}", "counts"),
            ("shard.counts={0}", "counts"),
            ("shard.antiAffinity=always", "antiAffinity"),
        ]:
            self.assertIn(named, helm_template(setting).stderr, setting)


class Variables(unittest.TestCase):
    """A server ignores a variable that it doesn't know, so a wrong name would go unnoticed."""

    def assert_known(self, command, names):
        ours = {name for name in names if name.startswith("QUADRAT_")}
        # `status` is run in the same container.
        known = known_variables(command) | known_variables("status")
        self.assertEqual(ours - known, set(), command)

    def test_those_of_the_chart(self):
        for pod in pods(render(EVERYTHING, "shard.counts={1},shard.memoryBudget=1GiB")):
            self.assert_known(container(pod)["args"][0], variables(pod))

    def test_those_of_the_compose_file(self):
        compose = yaml.safe_load((ROOT / "deploy/compose.yaml").read_text())
        for service in compose["services"].values():
            self.assert_known(service["command"][0], service["environment"])
