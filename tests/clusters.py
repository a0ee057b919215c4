"""A Ray cluster that cannot leave loopback, and stand-ins for Slurm's commands."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

_HOLD_NAMESPACE = """
import fcntl, socket, struct, sys
set_flags, up = 0x8914, 0x41
fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH14x", b"lo", up))
print("ready", flush=True)
sys.stdin.read()
"""


class NoNamespace(Exception):
    pass


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return result


@contextmanager
def loopback_only():
    """Yields the words that run a command in a network namespace that has only loopback.

    Ray's own settings are made safe too, since by default it looks for clouds and public routes.
    """
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", _HOLD_NAMESPACE]
    try:
        holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    except OSError as error:
        raise NoNamespace from error
    # Not pytest's folder: the path of a socket may have only 107 bytes.
    with holder, tempfile.TemporaryDirectory(prefix="r", ignore_cleanup_errors=True) as home:
        if holder.stdout.readline() != b"ready\n":
            raise NoNamespace
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        yield [
            *("nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"),
            *("env", "-u", "RAY_ADDRESS", f"HOME={home}", f"RAY_TMPDIR={home}"),
            *("RAY_USAGE_STATS_ENABLED=0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER=0"),
        ]


_HOLD_CLUSTER = """
import os, sys
from ray.cluster_utils import Cluster

cluster, nodes = Cluster(), {}
for line in sys.stdin:
    verb, name = line.split()
    if verb == "add":
        os.environ.update(NODE=name, TMPDIR=os.path.join(sys.argv[1], name))
        os.makedirs(os.environ["TMPDIR"], exist_ok=True)
        nodes[name] = cluster.add_node(num_cpus=1, resources={name: 9}, include_dashboard=False)
    else:
        cluster.remove_node(nodes.pop(name), allow_graceful=False)
    print("done", cluster.address, flush=True)
"""


class RayCluster:
    """Two nodes of one core each, to which the folder `hidden` is empty."""

    def __init__(self, prefix, hidden, scratch):
        self.prefix, self.hidden, self.scratch = prefix, hidden, scratch
        self.logs = Path(next(w for w in prefix if w.startswith("RAY_TMPDIR=")).partition("=")[2])

    def __enter__(self):
        hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"']
        self._holder = subprocess.Popen(
            [*self.prefix, *hide, self.hidden, sys.executable, "-c", _HOLD_CLUSTER, self.scratch],
            cwd="/",
            env={key: value for key, value in os.environ.items() if "BLUEQUBIT" not in key},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        with ExitStack() as stack:
            stack.push(self)
            self.tell("add head")
            self.tell("add second")
            stack.pop_all()
        return self

    def __exit__(self, *_):
        for process in psutil.Process(self._holder.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self._holder.kill()
        self._holder.wait()

    def tell(self, command):
        print(command, file=self._holder.stdin, flush=True)
        answer = next(line for line in self._holder.stdout if line.startswith("done"))
        self.address = answer.split()[1]


_SLURM = """
import os, re, shlex, signal, subprocess, sys
from pathlib import Path

here, name, words = Path(__file__).parent, Path(__file__).name, sys.argv[1:]

def alive(file):
    stat = Path("/proc", file.read_text(), "stat")
    return stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"

if name == "sbatch":
    script = Path(words[0]).read_text()
    last = re.search(r"--array=0-(\\d+)", script)
    count = int(last[1]) + 1 if last else 1
    if count + sum(map(alive, here.glob("*.pid"))) > int(os.environ.get("MAX_SUBMITTED", 99)):
        sys.exit("sbatch: error: QOSMaxSubmitJobPerUserLimit")
    number = str(100 + len(list(here.glob("*.script"))))
    (here / f"{number}.script").write_text(script)
    for index in range(count):
        job, settings = number, dict(SLURM_JOB_ID=number, SLURM_NTASKS="1", SLURM_PROCID="0")
        if last:
            job = f"{number}_{index}"
            settings |= dict(SLURM_ARRAY_JOB_ID=number, SLURM_ARRAY_TASK_ID=str(index))
        process = subprocess.Popen(
            ["bash", here / f"{number}.script"], env=os.environ | settings | dict(JOB=job),
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
        )
        (here / f"{job}.pid").write_text(str(process.pid))
    print("Submitted batch job", number)
elif name == "srun":
    for stream, word in (1, words[2]), (2, words[4]):
        log = Path(re.sub("%A_%a|%j", os.environ["JOB"], word).replace("%t", "0"))
        log.parent.mkdir(parents=True, exist_ok=True)
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    os.execv(words[5], words[5:])
elif name == "squeue":
    for file in here.glob("*.pid"):
        end = os.environ.get("END_STATE", "FAILED")
        if os.environ.get("SQUEUE_PARTITION", "short") == "short":
            print(file.stem, os.environ.get("LIVE_STATE", "RUNNING None") if alive(file) else end)
elif name == "scancel":
    for file in filter(alive, (here / f"{job}.pid" for job in words)):
        os.killpg(int(file.read_text()), signal.SIGTERM)
elif name == "sinfo":
    print("short* 2:00:00\\nlong infinite")
"""


def stand_in_slurm(folder):
    """Commands that run each job at once on this machine. Returns the PATH that has them."""
    folder.mkdir()
    for name in "sbatch", "srun", "squeue", "scancel", "sinfo":
        (folder / name).write_text(f"#!{sys.executable} -IS\n{_SLURM}")
        (folder / name).chmod(0o755)
    return f"{folder}{os.pathsep}{os.environ['PATH']}"
