# PyTorch's own errors and test wrappers.
- id: numeric-mismatch
  category: code
  pattern: (Tensor-likes|Scalars) are not (close|equal)|Not equal to tolerance|Arrays are not (almost )?equal|Jacobian mismatch for output
  explanation: The result differs from the reference by more than the tolerance.
  advice: Compare the greatest difference with the dtype's precision before widening a tolerance.
  examples: ["AssertionError: Tensor-likes are not close!"]

- id: operator-not-implemented
  category: unsupported
  pattern: |
    (The operator '[^']+' is not currently (?:implemented|supported) (?:for|on) the \w+)
    (Could not run '[^']+' with arguments from the '\w+' backend)
    (\S+ attempted to run this operator with Meta tensors)
    (derivative for \S+ is not implemented|Trying to use forward AD with \S+ that does not support it)
    (DispatchStub: (?:missing kernel for|unsupported device type) ?\w*)
  signature: $1$2$3$4$5
  explanation: This backend has no kernel for the operator.
  advice: Implement or register it, fall back to the CPU, or record it as a known failure.
  examples:
    - "NotImplementedError: The operator 'aten::_histogramdd' is not currently implemented for the XPU device."
    - "NotImplementedError: Could not run 'aten::roll' with arguments from the 'SparseXPU' backend."

- id: dtype-not-implemented
  category: unsupported
  pattern: (?:not implemented for|is not implemented for type) '?(?:torch\.)?(?:Half|BFloat16|Float\w*|Double|Complex\w*|Bool|Byte|Char|Short|Int|Long|U?Int\d+|QU?Int\w+|Bits\w+)\b
  explanation: The kernel is not built for this dtype. The device itself may well have it.
  advice: Add the dtype to the kernel's dispatch, or take it off the operator's list.
  examples: ["RuntimeError: \"zeta_xpu\" not implemented for 'BFloat16'"]

- id: backend-unsupported
  category: unsupported
  pattern: |
    (?i)(not (yet |currently )?(supported|implemented)|unsupported) (yet )?(on|for|by|in) (the |this |current )*(XPU|CUDA|ROCm|HIP|MPS|Windows|device|platform|GPU|hardware|architecture|backend|MIOpen|cuDNN|oneMKL)\b
    (?i)\b(XPU|ROCm|MIOpen|cuDNN|oneDNN|XCCL|NCCL|Gloo|ProcessGroup\w+)( backend| device)? (does not|doesn't) (yet |currently )?support
    ^(NotImplemented|Type|Value)Error: [^'":]*(not supported|unsupported|not implemented) (on|for|by) (the |this )?(XPU|xpu|CUDA|ROCm|MPS|device|platform)\b
    ^RuntimeError: Unsupported dtype (Half|BFloat16|Double|Complex)|FlashAttention only supports? (fp16|head)|on xpu:? (does not|only) support
    requires compiling PyTorch with|ATen not compiled with|PyTorch was (compiled|built) without (LAPACK|MAGMA|MKL)|doesn't have (NCCL|XCCL|MPI) built in
  explanation: The backend says that it lacks this feature.
  advice: Skip the test on this platform, or record it as a known failure.
  examples: ["RuntimeError: Default context is not supported on XPU on Windows."]

- id: dtype-unsupported
  category: unsupported
  pattern: |
    ^(Runtime|NotImplemented)Error: Unsupported dtype:? torch\.\w+$
    ^(Runtime|NotImplemented|Type)Error: .*does not have (support for that dtype|a deterministic implementation)
  explanation: The backend has no kernel for this dtype or mode.
  advice: Add the dtype to the kernel's dispatch, or take it off the operator's list.
  examples: ["RuntimeError: Unsupported dtype torch.float16"]

- id: capability-missing
  category: unsupported
  pattern: |
    (?i)\b((not|only) (\w+ )?(supported|implemented) (on|for|by|with)|(does not|doesn't|only) (\w+ )?supports?) ([^\s.;,]+ )*(torch\.|')?(xpu|cuda|rocm|mps|gpus?|hardware|compute capability|sm_?\d+|gfx\d\w+|half\w*|b?float(8|16|64)\w*|[fb][pf](8|16|64)|complex\d*|u?int(4|8|16|64))\b
    (?i)^(Value|Type)Error: [^'":]*\b(does not|doesn't) support [^'"]*\b(xpu|cuda|rocm|mps|b?float(8|16|64)\w*|complex\d+)\b
    (?i)^\w+Error: (the )?(device|backend)( type)? '?(xpu|cuda|hip|mps|npu|hpu)'? (is )?not (yet )?(supported|implemented)
    (?i)\b(xpu|cuda|hip|mps|npu|hpu|xla|mtia) (backend|device) (does not|doesn't) (yet |currently )?support
    ^(Assertion|Value|Runtime)Error: [^'":]*\b(not supported (on|in|by) (this |the )?(CUDA |GPU )?arch|(GPU|architecture) (is )?not supported)
    ^RuntimeError: Expected is_sm\d
  explanation: The message says that a device, an architecture or a dtype is not supported.
  advice: Skip the test on this platform, or record it as a known failure.
  examples:
    - "RuntimeError: grouped_gemm is only supported on devices with compute capability 9.0"
    - "RuntimeError: cummax does not support input of type int64"
    - "ValueError: the fused kernel does not support keys in torch.bfloat16"
    - "AssertionError: backend hpu is not supported"

- id: wrong-build
  category: infra
  pattern: |
    ^AssertionError: Torch not compiled with XPU enabled|PyTorch (is not linked with support for xpu|was compiled without XPU)
  explanation: This build of PyTorch is not for the device that the code asks for. The wheel may be wrong, or the code may name the wrong device.
  advice: Check `torch.__version__` on the runner, and look for a hard-coded device.
  examples: ["AssertionError: Torch not compiled with XPU enabled"]

- id: cuda-not-built
  category: code
  pattern: Torch not compiled with CUDA enabled|PyTorch is not linked with support for cuda
  explanation: The code asks for CUDA, which this build lacks. On another accelerator that is a hard-coded device.
  advice: Take the device from the test's arguments. On an NVIDIA runner, check which wheel is installed.
  examples: ["AssertionError: Torch not compiled with CUDA enabled"]

- id: collective-timeout
  category: timeout
  roles: [follows]
  pattern: |
    Watchdog caught collective operation timeout|(Process|Thread) (\d+ terminated or )?timed out after|Timed out waiting \d+ ?ms for
    Timed out after \d+ seconds waiting for clients|(wait|Socket) [Tt]imeout|The client socket has timed out|DataLoader timed out after|failed to pass monitoredBarrier in
  explanation: A process waited too long for another.
  advice: Look for the rank or worker that failed or hung first.
  examples: ["RuntimeError: Process 2 terminated or timed out after 300.04 seconds"]

- id: rank-crashed
  category: crash
  vague: true
  pattern: |
    ^AssertionError: Expected exit code 0 but got -(4|6|7|8|11)\b
  explanation: One process of a distributed test died of a signal.
  advice: Read the test's standard error.
  examples: ["AssertionError: Expected exit code 0 but got -11 for pid: 4410"]

- id: test-file-crashed
  category: crash
  vague: true
  pattern: (Received signal:|^Got exit code -\d+) \(?SIG(SEGV|ABRT|BUS|ILL|FPE|TRAP|IOT|SYS)\b
  explanation: The process of a test file died of a signal.
  advice: Run the last test that started alone, with `python -X faulthandler`.
  examples: ["RuntimeError: test_nn 1/2 failed! Received signal: SIGSEGV"]

- id: test-file-killed
  category: infra
  roles: [killed]
  vague: true
  pattern: (Received signal:|^Got exit code -9) \(?SIGKILL
  explanation: The process of a test file was killed from outside, most often by the kernel for lack of memory.
  advice: Check `dmesg` on the runner. If it repeats, compare the memory use with the base.
  examples: ["test_nn 1/2 failed! Received signal: SIGKILL"]

- id: failed-elsewhere
  category: code
  roles: [wrapper, child]
  vague: true
  pattern: |
    ^(RuntimeError: )?((\S+/)?test_\S+|\S+ \d+/\d+) failed!
    ^[\w.]*CompilationError: at \d+:\d+:$
    ^\w+Error: Eager (run failed|model failed to run)|^[\w.]+(Error|Exception): .*\b[Ss]ee (the )?(root cause|errors?|logs?|output|stack ?trace|traceback) above
  explanation: A launcher or compiler says that what it ran has failed, and that error is not in this text.
  advice: Look for the first error of the file or process that it names.
  examples: ["RuntimeError: inductor/test_fusion 3/4 failed!"]

- id: test-wrapper
  category: code
  roles: [wrapper]
  vague: true
  pattern: |
    Caused by \w+ input at index|^RuntimeError: Comparing( |$)|Failed to import test module|BackendCompilerFailed
  explanation: This wraps another exception, which is not in this text.
  advice: Keep the whole traceback; the cause is the exception above this one.
  examples: ["Exception: Caused by sample input at index 3: SampleInput(input=Tensor[size=(4, 7)])"]
