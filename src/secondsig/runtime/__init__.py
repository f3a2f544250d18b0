"""The processes: hook entry points, resident and worker."""

import gc

# Collecting what imports make would be a tenth of each one's start.
gc.set_threshold(50_000)
