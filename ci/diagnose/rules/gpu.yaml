# CUDA, HIP and their libraries, and what all accelerators share.
- id: device-side-assert
  category: crash
  poisons: true
  pattern: |
    device-side assert triggered|(cuda|hip)ErrorAssert|CUDA_ERROR_ASSERT|block: \[[\d,]+\], thread: \[[\d,]+\] Assertion|Device-side assertion .* failed
  signature: device-side assert triggered
  explanation: An assertion failed inside a kernel, often on an index out of range. Every later call in the process fails too.
  advice: Run the first test that saw it with CUDA_LAUNCH_BLOCKING=1, and read its standard error.
  examples: ["RuntimeError: CUDA error: device-side assert triggered"]

- id: illegal-memory-access
  category: crash
  poisons: true
  pattern: |
    an illegal memory access was encountered|(cuda|hip)ErrorIllegalAddress|CUDA_ERROR_ILLEGAL_ADDRESS
    Memory access fault by GPU|HSA_STATUS_ERROR_(MEMORY_APERTURE_VIOLATION|MEMORY_FAULT|ILLEGAL_INSTRUCTION|EXCEPTION)
  signature: an illegal memory access was encountered
  explanation: A kernel read or wrote outside its memory. Every later call in the process fails too.
  advice: Run the first test that saw it under compute-sanitizer, or with AMD_SERIALIZE_KERNEL=3.
  examples:
    - "torch.AcceleratorError: CUDA error: an illegal memory access was encountered"
    - "Memory access fault by GPU node-2 (Agent handle: 0x5581) on address 0x7f10. Reason: Page not present"

- id: kernel-fault
  category: crash
  poisons: true
  pattern: (?:CUDA|HIP|cuda runtime).*(misaligned address|an illegal instruction was encountered|unspecified launch failure|invalid program counter|hardware stack error)
  signature: "GPU kernel fault: $1"
  explanation: A kernel faulted on the device. Every later call in the process fails too.
  advice: Run the first test that saw it with CUDA_LAUNCH_BLOCKING=1.
  examples: ["RuntimeError: CUDA error: misaligned address"]

- id: kernel-launch-failure
  category: crash
  poisons: true
  pattern: '(CUDA|HIP) error: (hip|cuda)ErrorLaunchFailure'
  signature: "GPU kernel fault: unspecified launch failure"
  explanation: A kernel faulted on the device. Every later call in the process fails too.
  advice: Run the first test that saw it with CUDA_LAUNCH_BLOCKING=1 or AMD_SERIALIZE_KERNEL=3.
  examples: ["RuntimeError: HIP error: hipErrorLaunchFailure"]

- id: gpu-lost
  category: infra
  poisons: true
  pattern: |
    uncorrectable (ECC|NVLink) error|GPU has fallen off the bus|GPU is lost|Unable to determine the device handle for GPU
    HW Exception by GPU|amdgpu.*GPU reset|(?i:(CUDA|HIP) error: .*device (was )?lost)|DXGI_ERROR_DEVICE_(REMOVED|HUNG)|the launch timed out and was terminated
  signature: GPU lost
  explanation: The GPU hung, was reset or reported a hardware error.
  advice: Run the test on another device, and check this one's health.
  examples: ["RuntimeError: CUDA error: uncorrectable ECC error encountered"]

- id: gpu-no-device
  category: infra
  machine: true
  pattern: |
    No (CUDA|HIP) GPUs are available|No (CUDA|HIP|ROCm) devices (were )?found|no (CUDA|ROCm)-capable device is detected|(cuda|hip)ErrorNoDevice|CUDA_ERROR_NO_DEVICE
    Found no NVIDIA driver|NVIDIA-SMI has failed|^No devices were found|ROCk module is NOT loaded|Unable to open /dev/kfd|no GPUs found
    CUDA-capable device\(s\) is/are busy or unavailable|all CUDA-capable devices are busy or unavailable
    could not select device driver|nvidia-container-cli: |error gathering device information while adding custom device
  explanation: The runtime sees no usable GPU.
  advice: Check the driver, the devices given to the container, and what else holds the GPU.
  examples: ["RuntimeError: No HIP GPUs are available", "RuntimeError: Found no NVIDIA driver on your system."]

- id: gpu-driver-mismatch
  category: infra
  machine: true
  pattern: |
    driver version is insufficient|NVIDIA driver on your system is too old|Failed to initialize NVML|CUDA driver initialization failed
    unsupported display driver / cuda driver combination|forward compatibility was attempted|system not yet initialized|CUDA unknown error
  explanation: The GPU's driver does not fit the runtime, or did not start.
  advice: Update the driver, or restart the runner after an update.
  examples: ["Failed to initialize NVML: Driver/library version mismatch"]

- id: gpu-driver-did-not-start
  category: infra
  pattern: \b(cuInit|hipInit|(cuda|hip)GetDeviceCount)\b.*(results in|returned|failed|[Ee]rror)|Error at driver init|(PI|HSA_STATUS)_ERROR_(UN|NOT_)INITIALIZED
  explanation: The first call into the GPU's driver failed.
  advice: Check the driver, and the devices given to the container.
  examples: ["CudaAPIError: [500] Call to cuInit results in CUDA_ERROR_NOT_FOUND"]

- id: device-out-of-memory
  category: infra
  roles: [taints]
  pattern: |
    \b(?:XPU|CUDA|HIP|NPU|GPU|MPS backend)(?: error:|\]:)? out of memory|^(?:torch\.(?:\w+\.)?)?OutOfMemoryError\b
    (?:hip|cuda)Error(?:OutOfMemory|MemoryAllocation)|CUDA_ERROR_OUT_OF_MEMORY|Allocation is out of device memory|\[ZE\]: (?:0x70000003|1879048195)\b|[Cc]uda failure.*out of memory
    (?:CU|HIP)(?:BLAS|DNN|SOLVER|SPARSE)_STATUS_ALLOC_FAILED|CUFFT_ALLOC_FAILED|miopenStatusAllocFailed|HSA_STATUS_ERROR_OUT_OF_RESOURCES|rocblas_status_memory_error
  signature: device out of memory
  explanation: The device ran out of memory. Another job on it does this, and so does a change that allocates more or leaks.
  advice: Run the test again on an idle device. If it repeats and the base passes, the change is at fault.
  examples:
    - "torch.OutOfMemoryError: XPU out of memory. Tried to allocate 1.25 GiB."
    - "RuntimeError: hipMalloc failed: hipErrorOutOfMemory"

- id: no-bf16
  category: unsupported
  lacks: bf16
  pattern: |
    (?i)(device|platform|GPU) (does not|doesn't) support (bfloat16|bf16)|bfloat16 is only supported on GPUs with
    Feature '\.bf16' requires|^ValueError: (Bfloat16 is only supported on GPUs|Your setup doesn't support bf16)
  signature: The device does not support bfloat16
  explanation: This device has no bfloat16.
  advice: "Declare `lacks: [bf16]` for the platform."
  examples: ["RuntimeError: Current CUDA Device does not support bfloat16. Please switch dtype to float16."]

- id: no-fp8
  category: unsupported
  lacks: fp8
  pattern: |
    _scaled_mm is only supported on|(?i:(device|platform|GPU) (does not|doesn't) support (fp8|float8))
    (^ValueError: )?type fp8\w+ not supported in this architecture
  explanation: This device has no 8-bit floats.
  advice: "Declare `lacks: [fp8]` for the platform."
  examples: ["RuntimeError: torch._scaled_mm is only supported on CUDA devices with compute capability >= 9.0 or 8.9"]

- id: gpu-architecture
  category: unsupported
  pattern: |
    no kernel image is available|hipErrorNoBinaryForGpu|(CUDA|HIP) error: invalid device function|PTX was compiled with an unsupported toolchain
    only supports Ampere GPUs or newer|too old to be supported by the triton|(?i:requires? (a )?(compute capability|sm_?\d+))|out of resource: shared memory
  explanation: The build has no code for this GPU's architecture, or the feature needs a larger or newer one.
  advice: Add the architecture to the build, or skip the test on this platform.
  examples: ["RuntimeError: CUDA error: no kernel image is available for execution on the device"]

- id: gpu-library-unsupported
  category: unsupported
  pattern: |
    (CU|HIP)(BLAS|DNN|SOLVER|SPARSE)(LT)?_STATUS_(NOT_SUPPORTED|ARCH_MISMATCH)|CUFFT_NOT_(SUPPORTED|IMPLEMENTED)|(cu|hip|roc)FFT (only supports|doesn't support)
    miopenStatus(NotImplemented|UnsupportedOp)|rocblas_status_not_implemented|(hip|cuda)ErrorNotSupported|(CUDA|HIP) error: operation not supported
    No suitable algorithm was found to execute|Unable to find a valid cuDNN algorithm|unable to find an engine to execute|No available kernel\. +Aborting
  explanation: The GPU library has no implementation for this dtype, shape or layout.
  advice: Record it as a known failure, or choose another algorithm.
  examples:
    - "RuntimeError: cuDNN error: CUDNN_STATUS_NOT_SUPPORTED."
    - "MIOpen Error: convolutionocl.cpp:281: No suitable algorithm was found to execute the required convolution"

- id: miopen-incorrect-params
  category: code
  pattern: ((?:Forward|Backward Data|Backward Weights) Convolution cannot be executed due to incorrect params)
  signature: $1
  explanation: No MIOpen solver that the test allows takes this convolution's dtype and sizes.
  advice: Check the test's arguments against the solver that it forces, such as a half-only case run with `--float`.
  examples: ["FAILED: src/ocl/convolutionocl.cpp:1561: Backward Weights Convolution cannot be executed due to incorrect params"]

- id: miopen-mismatch
  category: code
  pattern: |
    ^Max diff: |^Mismatch at \d+: |FAILED: [\d.e-]+ > [\d.e-]+
  signature: MIOpen result differs from the reference
  explanation: MIOpen's result differs from the CPU reference by more than the tolerance.
  advice: Run the printed command line alone, with MIOPEN_LOG_LEVEL=5, to see which solver ran.
  examples: ["Max diff: 0.4375, Mismatch at 118: 2.125 != 1.6875"]

- id: gpu-library-error
  category: code
  vague: true
  pattern: |
    miopenStatus\w+|^MIOpen Error: |(CU|HIP)(BLAS|DNN|SOLVER|SPARSE)_STATUS_(INTERNAL_ERROR|EXECUTION_FAILED|NOT_INITIALIZED)
    NCCL [Ee]rror|nccl(UnhandledCuda|System|Internal|Remote)Error
  explanation: A GPU library failed and names no reason.
  advice: Read the test's standard error, with the library's logging on.
  examples: ["RuntimeError: miopenStatusUnknownError"]

- id: device-check-failed
  category: infra
  vague: true
  pattern: |
    ^AssertionError: (assert )?torch\.(xpu|cuda|accelerator)\.(is_available\(\)|device_count\(\) (> 0|>= 1))(,|$)
  explanation: A check that the runner has a device failed.
  advice: Check the driver, and that this build of PyTorch is for this device.
  examples: ["AssertionError: assert torch.xpu.is_available()"]

- id: no-device-warning
  category: infra
  machine: true
  explains: [device-check-failed]
  pattern: |
    (XPU device count is zero|Found no NVIDIA driver|Can't initialize (?:NVML|Level Zero)|CUDA initialization: [^(]+)
  signature: $1
  explanation: The check for a device failed, and PyTorch had warned that it found none.
  advice: Check the driver and the devices given to the container.
  examples: ["torch/xpu/__init__.py:60: UserWarning: XPU device count is zero!"]
