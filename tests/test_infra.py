"""What can be checked of serve/ and infra/ without Docker or Kubernetes."""

import re
from importlib.metadata import version

import pytest
import yaml
from ray._common.utils import import_attr
from ray.serve.schema import ServeDeploySchema

from protpair.settings.resolve import Choices
from protpair.settings.schema import ServeSettings
from support import ROOT


def read(name):
    return yaml.safe_load((ROOT / name).read_text())


@pytest.mark.parametrize(
    ("config", "host"),
    [
        (read("serve/config.yaml"), "127.0.0.1"),
        (yaml.safe_load(read("infra/kuberay/rayservice.yaml")["spec"]["serveConfigV2"]), "0.0.0.0"),
    ],
)
def test_serve_configs_fit_rays_schema_and_ours(config, host):
    parsed = ServeDeploySchema.model_validate(config)
    [application] = parsed.applications
    assert parsed.http_options.host == host
    assert callable(import_attr(application.import_path))
    assert not Choices(overrides=application.args).resolve(ServeSettings).behind_gateway


@pytest.mark.parametrize(
    ("name", "key"), [("rayjob", "rayClusterSpec"), ("rayservice", "rayClusterConfig")]
)
def test_clusters_autoscale_cpu_and_gpu_groups_on_this_ray(name, key):
    cluster = read(f"infra/kuberay/{name}.yaml")["spec"][key]
    assert cluster["enableInTreeAutoscaling"]
    assert version("ray").startswith(cluster["rayVersion"].rpartition(".")[0])
    groups = cluster["workerGroupSpecs"]
    assert all(group["minReplicas"] <= group["replicas"] < group["maxReplicas"] for group in groups)
    limits = [group["template"]["spec"]["containers"][0]["resources"]["limits"] for group in groups]
    assert ["nvidia.com/gpu" in each for each in limits] == [False, True]


def test_the_image_copies_files_that_exist_and_ports_stay_on_loopback():
    copied = re.findall(r"^COPY (.*) \S+$", (ROOT / "infra/Dockerfile").read_text(), re.MULTILINE)
    allowed = (ROOT / "infra/Dockerfile.dockerignore").read_text().split()
    assert all(
        (ROOT / name).exists() and f"!{name}" in allowed for name in " ".join(copied).split()
    )
    services = read("infra/compose.yaml")["services"].values()
    ports = [port for service in services for port in service.get("ports", [])]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
