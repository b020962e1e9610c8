"""Compiles with NVRTC as CuPy would, without a device."""

from cupy.cuda import nvrtc


def compile_for(architecture, source, options):
    """Returns the log, which reports registers and spills, and the PTX."""
    program = nvrtc.createProgram(source, "kernel.cu", (), ())
    options = (
        *options,
        "-ftz=true",
        "--device-as-default-execution-space",
        f"-arch={architecture}",
        "--ptxas-options=-v",
    )
    try:
        nvrtc.compileProgram(program, options)
        return nvrtc.getProgramLog(program), nvrtc.getPTX(program).decode()
    except nvrtc.NVRTCError:
        raise AssertionError(nvrtc.getProgramLog(program)) from None
    finally:
        nvrtc.destroyProgram(program)
