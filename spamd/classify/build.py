"""Whether this installation has the compiled modules. Without them it gives the same scores."""

import cython

IS_COMPILED: bool = cython.compiled
NOT_COMPILED = "spamd is not compiled, so scoring and training are about 30 times as slow"
HOW_TO_COMPILE = (
    "install a C compiler and Python's headers (apt-get install gcc python3-dev), "
    "then install spamd again"
)
