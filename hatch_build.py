"""Compile the modules that pyproject.toml lists, wherever there is a C compiler.

Without one, the wheel holds the same modules as plain Python, which give the same scores.
"""

import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

# Every index is checked, and means what it does in Python.
_DIRECTIVES = "language_level=3,infer_types=True,boundscheck=True,wraparound=True"
_FLAGS = "-O3 -DNDEBUG -fPIC -fwrapv -fno-math-errno -fstack-protector-strong -shared -s"
_SAME_ROUNDING = "-ffp-contract=off"
"""A fused multiply and add would round otherwise than Python does."""
_SHARED = Path("spamd/_cython_shared.py")
"""It has no source. Cython puts its array type here, and not into each module."""
_SUFFIX = sysconfig.get_config_var("EXT_SUFFIX")


class CompileHook(BuildHookInterface):
    def initialize(self, version, build_data):
        self._scratch = Path(tempfile.mkdtemp(prefix="spamd-build-"))
        if not _can_compile(self._scratch):
            self.app.display_warning("spamd: no C compiler or no Python headers; it will be slow")
            return
        root, is_editable = Path(self.root), version == "editable"
        sources = [_SHARED, *map(Path, self.config["modules"])]
        if is_editable:
            sources = [each for each in sources if _is_stale(root, each)]
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
            libraries = list(pool.map(lambda each: _compile(root, each, self._scratch), sources))
        if is_editable:
            for library in libraries:
                (root / library).unlink(missing_ok=True)  # a running program may have it mapped
                shutil.copy(self._scratch / library, root / library)
        else:
            build_data["force_include"] |= {
                str(self._scratch / each): str(each) for each in libraries
            }
            build_data.update(pure_python=False, infer_tag=True)

    def finalize(self, version, build_data, artifact_path):
        shutil.rmtree(self._scratch)


def _is_stale(root, source):
    library = root / source.with_suffix(_SUFFIX)
    inputs = [root / each for each in (source, "hatch_build.py") if each is not _SHARED]
    newest = max(each.stat().st_mtime for each in inputs)
    return not library.exists() or library.stat().st_mtime < newest


def _can_compile(scratch):
    (scratch / "probe.c").write_text("#include <Python.h>\n")
    try:
        command = _compiler("probe.c", "probe.so")
        return not subprocess.run(command, cwd=scratch, capture_output=True, check=False).returncode
    except FileNotFoundError:
        return False


def _compile(root, source, scratch):
    """Returns the library's path in `scratch`. All paths are relative, so builds are identical."""
    code, library = source.with_suffix(".c"), source.with_suffix(_SUFFIX)
    (scratch / code).parent.mkdir(parents=True, exist_ok=True)
    cython = [sys.executable, "-m", "cython", "--directive", _DIRECTIVES]
    if source is _SHARED:
        subprocess.run([*cython, f"--generate-shared={code}"], cwd=scratch, check=True)
    else:
        cython += ["--shared", ".".join(_SHARED.with_suffix("").parts)]
        subprocess.run([*cython, source, "--output-file", scratch / code], cwd=root, check=True)
    subprocess.run(_compiler(code, library), cwd=scratch, check=True)
    return library


def _compiler(code, library):
    """The command. $CC and $CFLAGS count, as usual."""
    program = shlex.split(os.environ.get("CC") or "cc")
    flags = shlex.split(f"{_FLAGS} {os.environ.get('CFLAGS', '')} {_SAME_ROUNDING}")
    return [*program, *flags, "-I", sysconfig.get_path("include"), code, "-o", library]
