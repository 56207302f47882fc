"""Runs the command under caps that the kernel enforces, which a busy machine does not change."""

import resource

MIB = 1 << 20


def capped(tank, *args, status=2, memory_mib=512, cpu_seconds=5, **options):
    """Like `tank(*args)`, but each process may use only so much memory, disk and processor time.

    A child that passes a cap is reported by tank as a crash, so check the message too.
    """

    def set_caps():
        for kind, cap in [
            (resource.RLIMIT_DATA, memory_mib * MIB),
            (resource.RLIMIT_FSIZE, memory_mib * MIB),
            (resource.RLIMIT_CPU, cpu_seconds),
            (resource.RLIMIT_CORE, 0),
        ]:
            resource.setrlimit(kind, (cap, cap))

    # Each thread's stack counts as memory.
    env = {"TANK_THREADS": "2", "LP_NUM_THREADS": "2", **options.pop("env", {})}
    return tank(*args, status=status, env=env, preexec_fn=set_caps, **options)


def refusal(tank, *args, **options):
    """The message with which the command refuses bad input, within the caps."""
    return capped(tank, *args, **options).stderr
