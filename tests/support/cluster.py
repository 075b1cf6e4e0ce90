"""A real Ray cluster on loopback, in a process of its own: `python -m tests.support.cluster`.

It prints its address. Each line of input, `add` or `kill`, changes the nodes, and it ends when its input does.
"""

import os
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ENVIRONMENT = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # keeps every process on 127.0.0.1
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(),  # or Ray would write one to the home folder
}


@contextmanager
def cluster():
    """Start a cluster of one node. Give its address, and a function that adds another node or kills the last."""
    options = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "cwd": Path(__file__).parents[2]}
    with subprocess.Popen([sys.executable, "-m", __name__], env=os.environ | ENVIRONMENT, **options) as process:

        def change(how):
            print(how, file=process.stdin, flush=True)
            assert process.stdout.readline()

        address = process.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address, change


if __name__ == "__main__":
    from ray._private.node import Node
    from ray.cluster_utils import Cluster

    # Even with no dashboard and no usage statistics, that process would probe the clouds' metadata addresses.
    Node.start_api_server = lambda *_, **__: None
    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "include_log_monitor": False}
    quick = {"health_check_period_ms": 500, "health_check_initial_delay_ms": 0}
    with TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        os.environ["RAY_TMPDIR"] = folder
        head = {"include_dashboard": False, "no_monitor": True, "_system_config": quick}
        nodes, added = Cluster(initialize_head=True, head_node_args=node | head), []
        print(nodes.address, flush=True)
        for line in sys.stdin:
            if line.strip() == "add":
                added.append(nodes.add_node(**node))
            else:
                nodes.remove_node(added.pop(), allow_graceful=False)
            print("done", flush=True)
        nodes.shutdown()
