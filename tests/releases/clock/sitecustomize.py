"""With this folder on PYTHONPATH, every Python process lives CLOCK_OFFSET_S seconds from the real time."""

import os
import time

import time_machine

time_machine.travel(time.time() + float(os.environ["CLOCK_OFFSET_S"])).start()
