"""One rank of a torch.distributed job on gloo. It runs as process 1 of a pod; training.py is the tests' side of it.

Like most such programs, it exits when it loses a peer, and makes no attempt to keep old and new runs apart.
"""

import datetime
import json
import os
import signal
import socket
import sys
import time
import uuid
from pathlib import Path

JOB, _, ORDINAL = socket.gethostname().rpartition("-")
RANK, RANKS = int(ORDINAL), int(os.environ["WORLD_SIZE"])
GENERATION = int(os.environ.get("GENERATION") or 0)
RUN = uuid.uuid4().hex[:8]
FOLDER = Path("/shared", JOB)
CHECKPOINT, ADDRESS = FOLDER / "checkpoint", FOLDER / "address"
LOG = os.open(FOLDER / "log", os.O_WRONLY | os.O_APPEND)
PORT = 29500
STEPS_PER_CHECKPOINT = 10
PAUSE = 0.2  # between steps, so that the nodes keep their share of the processors
HEARTBEAT = 0.05
SIGNALS = [signal.SIGTERM, signal.SIGCHLD]


def note(event, **fields):
    os.write(LOG, json.dumps({"run": RUN, "time": time.time(), "event": event, **fields}).encode() + b"\n")


def supervise(child):
    """A process of its own, as torchrun is: PyTorch waits for its peers with Python's lock held, so neither a thread
    nor a signal handler would run. The child ends with this process, which is the container's first."""
    while True:
        received = signal.sigtimedwait(SIGNALS, HEARTBEAT)
        if received and received.si_signo == signal.SIGTERM:
            note("sigterm")
            return 128 + signal.SIGTERM
        note("alive")
        if os.waitpid(child, os.WNOHANG)[0]:
            return 1


def replace(path, write):
    new = path.with_suffix(f".{RUN}")
    write(new)
    new.rename(path)


def find_first_rank():
    """The file stands in for the DNS name that a headless Service gives the pod."""
    if RANK == 0:
        replace(ADDRESS, lambda path: path.write_text(os.environ["POD_IP"]))
        return os.environ["POD_IP"]
    while True:
        try:
            address = ADDRESS.read_text()
            socket.create_connection((address, PORT), timeout=0.2).close()
            return address
        except OSError:
            time.sleep(0.1)


def train():
    import torch
    from torch import distributed, nn

    distributed.init_process_group("gloo", f"tcp://{find_first_rank()}:{PORT}", datetime.timedelta(minutes=30),
                                   world_size=RANKS, rank=RANK)
    torch.manual_seed(0)
    teacher = torch.randn(16, 1)
    model = nn.Sequential(nn.Linear(16, 64), nn.ReLU(), nn.Linear(64, 1))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.9)
    step = 0
    if CHECKPOINT.exists():
        step, weights, momentum = torch.load(CHECKPOINT)
        model.load_state_dict(weights)
        optimizer.load_state_dict(momentum)
    parallel = nn.parallel.DistributedDataParallel(model)

    while True:
        step += 1
        torch.manual_seed(step * RANKS + RANK)
        batch = torch.randn(32, 16)
        optimizer.zero_grad()
        loss = nn.functional.mse_loss(parallel(batch), batch @ teacher)
        loss.backward()
        optimizer.step()
        generations = [torch.tensor([-1]) for _ in range(RANKS)]
        distributed.all_gather(generations, torch.tensor([GENERATION]))
        if RANK == 0 and step % STEPS_PER_CHECKPOINT == 0:
            replace(CHECKPOINT, lambda path: torch.save((step, model.state_dict(), optimizer.state_dict()), path))
        note("step", number=step, loss=loss.item(), generations=[int(each) for each in generations])
        time.sleep(PAUSE)


def main():
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    note("start", rank=RANK, generation=GENERATION)
    if child := os.fork():
        sys.exit(supervise(child))
    try:
        train()
    except Exception as error:
        note("error", text=str(error)[:200])
        raise


if __name__ == "__main__":
    main()
