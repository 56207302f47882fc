"""Runs the command under caps that the kernel enforces, which a busy machine does not change."""

import resource

MIB = 1 << 20


def caps(memory_mib=512, cpu_seconds=5, env=None):
    """Options with which each process may use only so much memory, disk and processor time."""

    def set_caps():
        for kind, cap in [
            (resource.RLIMIT_DATA, memory_mib * MIB),
            (resource.RLIMIT_FSIZE, memory_mib * MIB),
            (resource.RLIMIT_CPU, cpu_seconds),
            (resource.RLIMIT_CORE, 0),
        ]:
            resource.setrlimit(kind, (cap, cap))

    # Each thread's stack counts as memory.
    env = {"TANK_THREADS": "2", "LP_NUM_THREADS": "2", **(env or {})}
    return {"env": env, "preexec_fn": set_caps}


def capped(tank, *args, status=2, memory_mib=512, cpu_seconds=5, env=None, **options):
    """Like `tank(*args)`, but under the caps.

    A child that passes a cap is reported by tank as a crash, so check the message too.
    """
    return tank(*args, status=status, **caps(memory_mib, cpu_seconds, env), **options)


def refusal(tank, *args, **options):
    """The message with which the command refuses bad input, within the caps."""
    return capped(tank, *args, **options).stderr
