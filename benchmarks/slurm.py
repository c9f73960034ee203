"""Jobs that hit their time limit under a real SLURM: do they end with the undisturbed weights?

    python benchmarks/slurm.py FOLDER [nodes] [array] [submitit] [study]

Run it where `sbatch` works, with a FOLDER that two nodes see. SBATCH_PARTITION and SBATCH_ACCOUNT
choose where the jobs go. They train a tiny CycleGAN on phantoms, on the CPU. Until its first
requeue a job sleeps in each step, so that it outlasts its limit on any machine.
"""

import os
import shlex
import subprocess
import sys
import time
from pathlib import Path

import torch

MINUTES, WARNING_S, STEPS = 4, 120, 60
MAMMOSTYLE = [sys.executable, "-m", "mammostyle"]
SLEEPER = """\
import os, sys, time
trains = "train" in sys.orig_argv and "sweep=cyclegan" not in sys.orig_argv
if trains and os.environ.get("SLURM_ARRAY_TASK_ID") != os.environ.get("QUICK_TASK", "none"):
    if not os.environ.get("SLURM_RESTART_COUNT"):
        from torch.optim.optimizer import register_optimizer_step_post_hook
        register_optimizer_step_post_hook(lambda *_: time.sleep(1.5))
"""


def train(*overrides):
    return [
        *(*MAMMOSTYLE, "train", "experiment=demo", "phantoms.people=8", "phantoms.long_side=256"),
        *("data.patches={train:24,validation:9,test:13}", "metrics.kid={subsets:3,subset_size:8}"),
        *("workers=1", "trainer.accelerator=cpu", f"trainer.max_steps={STEPS}", "test=false"),
        *("trainer.val_check_interval=30", "model.width=4", "model.blocks=1", *overrides),
    ]


def run(command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{shlex.join(command)} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def slowed():
    Path("sleeper").mkdir(exist_ok=True)
    Path("sleeper/sitecustomize.py").write_text(SLEEPER)
    path = [str(Path("sleeper").absolute()), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {"PYTHONPATH": os.pathsep.join(path)}


def sbatch(name, line, *options, **variables):
    """The script of docs/how-to/cluster.md. Each start of a task adds a line to a file."""
    limit = [f"--time={MINUTES}", "--requeue", "--open-mode=append", f"--signal=USR1@{WARNING_S}"]
    script = f"echo start >> {name}$SLURM_ARRAY_TASK_ID.starts; srun {line}"
    log = f"--output={name}{'%a' * ('--array=0-1' in options)}.out"
    command = ["sbatch", "--parsable", *limit, log, *options, "--wrap", script]
    job = run(command, **slowed(), **variables).strip().partition(";")[0]
    while job in run(["squeue", "--noheader", "--format=%F"]).split():
        time.sleep(2)


def judge(label, folder, log, *, stops=True):
    """Train the folder's configuration again, undisturbed, and compare every tensor."""
    again = Path("undisturbed", label.replace(" ", "_"))
    run([*MAMMOSTYLE, "train", "--from", str(folder / "config.yaml"), f"output_dir={again}"])
    ours, theirs = (
        torch.load(each / "checkpoints/last.ckpt", weights_only=True) for each in (folder, again)
    )
    same = all(torch.equal(each, ours["state_dict"][k]) for k, each in theirs["state_dict"].items())
    saved, resumed = (
        [int(line.split()[-1].strip(".")) for line in log.read_text().splitlines() if words in line]
        for words in ("Stopped and saved at step", "Carrying on from step")
    )
    passed = same and ours["global_step"] == STEPS and saved == resumed and bool(saved) == stops
    print(f"{label}: saved at {saved}, carried on from {resumed}, same weights: {same}", flush=True)
    return passed


def nodes():
    sbatch("nodes", shlex.join(train("output_dir=nodes")), "--nodes=2", "--ntasks-per-node=1")
    # Two ranks on one node take the same steps as one on each of two.
    config = Path("nodes/config.yaml")
    text = config.read_text().replace("num_nodes: 2", "num_nodes: 1")
    config.write_text(text.replace("devices: 1", "devices: 2"))
    return judge("two nodes", Path("nodes"), Path("nodes.out"))


def array():
    """The last task has the array's own id. Its requeue must leave the first task alone."""
    task = "$SLURM_ARRAY_TASK_ID"
    line = f"{shlex.join(train())} seed={task} output_dir=array{task}"
    sbatch("array", line, "--array=0-1", QUICK_TASK="0")
    starts = [len(Path(f"array{n}.starts").read_text().split()) for n in (0, 1)]
    print(f"array: its tasks started {starts} times", flush=True)
    last = judge("array task 1", Path("array1"), Path("array1.out"))
    return last and starts == [1, 2]


def trials(name):
    found = sorted(Path(name).glob("trial_*"))
    judged = [judge(f"{name} {each.name}", each, each / "job.log") for each in found]
    return bool(found) and all(judged) and Path(name, "ranking.csv").exists()


def submitit():
    """A study whose two trials are the tasks of an array."""
    keys = [f"timeout_min={MINUTES}", f"signal_delay_s={WARNING_S}", "gpus_per_node=null"]
    launcher = [f"hydra.launcher.{key}" for key in (*keys, "cpus_per_task=1", "mem_gb=4")]
    study = ["sweep=cyclegan", "hydra.sweeper.n_trials=2", "hydra.sweeper.n_jobs=2"]
    run(train(*study, "hydra/launcher=slurm", *launcher, "output_dir=submitit"), **slowed())
    return trials("submitit")


def study():
    """A study inside one job."""
    line = shlex.join(train("sweep=cyclegan", "hydra.sweeper.n_trials=1", "output_dir=study"))
    sbatch("study", line, "--ntasks=1")
    return trials("study")


if __name__ == "__main__":
    cases = {each.__name__: each for each in (nodes, array, submitit, study)}
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[1])
    os.environ["OMP_NUM_THREADS"] = "1"  # Threads change the order of sums.
    outcomes = {name: cases[name]() for name in sys.argv[2:] or cases}
    print(outcomes)
    sys.exit(not all(outcomes.values()))
