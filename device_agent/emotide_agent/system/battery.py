"""The battery's level."""

import psutil


def battery() -> int | None:
    try:
        reading = psutil.sensors_battery()
    except OSError:  # a system that lists no power supplies at all
        return None
    return None if reading is None else min(max(round(reading.percent), 0), 100)
