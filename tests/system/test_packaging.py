"""The container image, the deployment files and `cargo install`."""

import json
import os
import shutil
import urllib.parse
from pathlib import Path

import pytest
import yaml
from conftest import PATIENT, PREDICT, ROOT, TOOLS, Load, call, free_port, run, wait_ready, wait_until


def test_the_image_builds_and_serves_without_root_on_a_read_only_file_system(start, model, tmp_path):
    def buildah(*words):
        storage = ["--root", tmp_path / "images", "--runroot", tmp_path / "run", "--storage-driver", "vfs"]
        return run("buildah", *storage, *words, env=os.environ | {"BUILDAH_ISOLATION": "chroot"}).strip()

    # No image can be pulled, so a Debian root stands in for both bases, with this machine's Rust mounted in it.
    cargo, rustup = (
        Path(os.environ.get(f"{name.upper()}_HOME", Path.home() / f".{name}")) for name in ("cargo", "rustup")
    )
    scratch = buildah("from", "scratch")
    buildah("add", scratch, TOOLS / "debian", "/")
    search_path = f"PATH={cargo}/bin:/usr/local/bin:/usr/sbin:/usr/bin"
    settings = [
        search_path,
        f"CARGO_HOME={cargo}",
        f"RUSTUP_HOME={rustup}",
        "CARGO_NET_OFFLINE=true",
        f"CARGO_TARGET_DIR={TOOLS}/target",
    ]
    buildah("config", *(f"--env={setting}" for setting in settings), scratch)
    buildah("commit", "--rm", scratch, "base")
    mounts = [f"--volume={cargo}:{cargo}", f"--volume={rustup}:{rustup}:ro", f"--volume={TOOLS}/target:/build/target"]
    mounts.append(f"--volume={TOOLS}/target:{TOOLS}/target")
    bases = [f"--build-arg={name}_IMAGE=localhost/base" for name in ("BUILD", "RUNTIME")]
    (TOOLS / "target").mkdir(exist_ok=True)
    buildah("build", "--pull-never", "--format=docker", *mounts, *bases, "-t", "riskforest", ROOT)

    config = json.loads(buildah("inspect", "--type=image", "riskforest"))["Docker"]["config"]
    containers = [buildah("from", "--pull-never", image) for image in ("base", "riskforest")]
    base, root = (buildah("mount", container) for container in containers)
    assert int(run("du", "-sb", root).split()[0]) - int(run("du", "-sb", base).split()[0]) < 60e6
    assert config["User"] == "65532:65532" and list(config["Volumes"]) == ["/var/lib/riskforest"]
    with pytest.raises(AssertionError, match="--trust-gateway"):
        buildah("run", containers[1], "--", "riskforest", "serve", "model.rf")

    volume, port = tmp_path / "volume", free_port()
    run("cp", "-a", f"{root}/var/lib/riskforest", volume)
    shutil.copy(model, f"{root}/srv")
    enter = (
        f"mount --bind {root} {root} && mount -o remount,bind,ro {root} && mount --bind {volume} {root}/var/lib/riskforest"
        f" && exec chroot --userspec={config['User']} {root} {' '.join(config['Entrypoint'] + config['Cmd'])}"
    )
    own = {"RISKFOREST_LISTEN": f"127.0.0.1:{port}", "RISKFOREST_MODELS": f"/srv/{model.name}"}
    server = start(
        "unshare", "--mount", "sh", "-c", enter, env=dict(pair.split("=", 1) for pair in config["Env"]) | own
    )
    wait_ready(port)
    assert call(port, PREDICT, PATIENT)[0] == 200
    health = [
        "run",
        f"--env=RISKFOREST_LISTEN=127.0.0.1:{port}",
        containers[1],
        "--",
        *config["Healthcheck"]["Test"][1:],
    ]
    buildah(*health)
    server.terminate()
    assert server.wait() == 0 and (volume / "audit.db").stat().st_uid == 65532
    with pytest.raises(AssertionError, match="refused"):
        buildah(*health)
    shutil.rmtree(tmp_path / "images")


def test_kustomize_builds_the_manifests():
    kinds = {
        part["kind"]
        for part in yaml.safe_load_all(run(TOOLS / "conda/bin/kubectl", "kustomize", ROOT / "deploy/kubernetes"))
    }
    assert kinds == {"Deployment", "Service", "StatefulSet", "HorizontalPodAutoscaler", "PodDisruptionBudget"}


def test_compose_accepts_its_file():
    settings = os.environ | {"MODELS": "/config/pbc.rf", "POSTGRES_PASSWORD": "x"}
    program = next((TOOLS / "conda").rglob("docker-compose"))
    services = run(program, "-f", ROOT / "deploy/compose/compose.yaml", "config", "--services", env=settings)
    assert sorted(services.split()) == ["nginx", "postgres", "replica-1", "replica-2"]


@pytest.mark.parametrize("source", ["git", "package"])
def test_cargo_install_gives_a_demo_that_works_in_any_folder(source, start, tmp_path):
    if source == "git":
        origin = ["--git", ROOT.as_uri(), "riskforest"]
    else:
        run("cargo", "package", "--locked", "--no-verify", "--allow-dirty", "--target-dir", tmp_path, cwd=ROOT)
        run("tar", "-xf", next(tmp_path.glob("package/*.crate")), "-C", tmp_path)
        origin = ["--path", next(tmp_path.glob("riskforest-*"))]
    run(
        "cargo",
        "install",
        "--locked",
        "--debug",
        "--root",
        tmp_path,
        "--target-dir",
        TOOLS / "target",
        *origin,
        cwd=tmp_path,
    )
    port = free_port()
    start(tmp_path / "bin/riskforest", "demo", "--listen", f"127.0.0.1:{port}", cwd="/")
    wait_ready(port)
    assert call(port, PREDICT, PATIENT)[0] == 200


def test_each_alert_is_quiet_in_health_and_fires_on_its_fault():
    assert "SUCCESS" in run(
        TOOLS / "prometheus/usr/bin/promtool", "test", "rules", ROOT / "tests/system/alerts_test.yaml"
    )


def test_a_real_prometheus_runs_the_rules_and_answers_each_query_of_the_dashboard(serve, start, tmp_path):
    port, own, monitoring = free_port(), free_port(), ROOT / "deploy/monitoring"
    serve(port, "off")
    job = {"job_name": "riskforest", "static_configs": [{"targets": [f"127.0.0.1:{port}"]}]}
    config = {"global": {"scrape_interval": "1s", "evaluation_interval": "1s"}, "scrape_configs": [job]}
    (tmp_path / "config.yaml").write_text(yaml.dump(config | {"rule_files": [str(monitoring / "alerts.yaml")]}))
    flags = (
        f"--config.file={tmp_path}/config.yaml --storage.tsdb.path={tmp_path}/data --web.listen-address=127.0.0.1:{own}"
    )
    start(TOOLS / "prometheus/usr/bin/prometheus", *flags.split())

    def ask(path):
        status, body = call(own, f"/api/v1/{path}")
        return json.loads(body)["data"] if status == 200 else {}

    with Load(port, clients=1):
        for panel in json.loads((monitoring / "dashboard.json").read_text())["panels"]:
            query = "query?" + urllib.parse.urlencode({"query": panel["targets"][0]["expr"]})
            wait_until(lambda query=query: any(float(row["value"][1]) > 0 for row in ask(query).get("result", [])))
    assert {rule["health"] for group in ask("rules")["groups"] for rule in group["rules"]} == {"ok"}
