"""The alert rules, run by promtool on two hours of made-up samples."""

import json
import re
import subprocess

import pytest
import yaml
from manifests import PROGRAMS, ROOT
from prometheus_client import REGISTRY

from samesong_services.runtime import metrics  # noqa: F401  (it fills the registry)

FILE = ROOT / "k8s/alerts.yaml"
RULES = yaml.safe_load(FILE.read_text())["groups"][0]["rules"]

# For each alert, a series while all is well, and when it is not.
SAMPLES = {
    "SamesongNotReady": ("samesong_ready", "1x110 0x4 1x5", "1x100 0x20"),
    "SamesongConsumerHeldUp": ('samesong_consumer_ready{topic="t"}', "1x120", "0x120"),
    "SamesongFallingBehind": ('samesong_consumer_lag{topic="t"}', "90000-100x120", "2000+10x120"),
    "SamesongCatchingUp": ("samesong_restore_lag", "0x120", "0x110 50x10"),
    "SamesongShardDown": ('samesong_shard_failures_total{shard="0"}', "0x117 1x3", "0+5x120"),
    "SamesongCallsFailing": ('samesong_calls_total{code="UNAVAILABLE"}', "0+1x120", "0+20x120"),
    "SamesongDeadLetters": ("samesong_dead_letters_total", "0x10 3x110", "0x100 1x20"),
    "SamesongRecordsSkipped": ("samesong_unmatched_total", "0x120", "0x100 1x20"),
    "SamesongMatchesStuck": ('samesong_unpublished{topic="t"}', "9000-10x120", "40x120"),
    "SamesongCatalogShrank": ('samesong_catalog_tracks{which="all"}', "1000-1x120", "1000x100 500x20"),
}


def promtool(*arguments):
    done = subprocess.run([PROGRAMS / "promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_rules_are_valid_and_name_only_metrics_that_exist():
    promtool("check", "rules", FILE)
    named = {
        name.removesuffix("_total") for one in RULES for name in re.findall(r"samesong_\w+", one["expr"])
    }
    assert named <= {family.name for family in REGISTRY.collect()}
    assert [one["alert"] for one in RULES] == list(SAMPLES)


@pytest.mark.parametrize("faulty", [None, *SAMPLES])
def test_each_fault_raises_its_own_alert_and_no_other(tmp_path, faulty):
    series = [
        {"series": name, "values": ill if alert == faulty else well}
        for alert, (name, well, ill) in SAMPLES.items()
    ]
    series.append({"series": 'samesong_calls_total{code="OK"}', "values": "0+100x120"})
    firing = {
        "expr": 'count by (alertname) (ALERTS{alertstate="firing"})',
        "eval_time": "2h",
        "exp_samples": [{"labels": f'{{alertname="{faulty}"}}', "value": 1}] if faulty else [],
    }
    case = {"interval": "1m", "input_series": series, "promql_expr_test": [firing]}
    (tmp_path / "test.json").write_text(json.dumps({"rule_files": [str(FILE)], "tests": [case]}))
    promtool("test", "rules", tmp_path / "test.json")
