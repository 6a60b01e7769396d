# Level Zero, SYCL and Unified Runtime, oneDNN and oneMKL.
- id: xpu-device-lost
  category: infra
  poisons: true
  pattern: |
    (UR_RESULT_ERROR|ZE_RESULT_ERROR|PI_ERROR)_DEVICE_(LOST|REQUIRES_RESET)|PI_ERROR_DEVICE_NOT_AVAILABLE|\[ZE\]: (0x70000001|1879048193)\b
    \b(i915|xe) \S+ .*(GPU HANG|Engine reset|declared device .* as wedged)
  signature: XPU device lost
  explanation: The GPU hung or was reset, and is unusable for the rest of the process. A driver fault and a faulty kernel look the same.
  advice: Run the first test that saw it on another device. If it repeats and the base passes, the change is at fault.
  examples:
    - "RuntimeError: level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)"
    - "RuntimeError: Triton Error [ZE]: ZE_RESULT_ERROR_DEVICE_LOST"

- id: xpu-page-fault
  category: crash
  poisons: true
  pattern: Segmentation fault from GPU at|Unexpected page fault from GPU at
  signature: Segmentation fault from GPU
  explanation: A kernel read or wrote memory that is not mapped on the GPU.
  advice: Check the indexing of the kernel that ran last.
  examples: ["Segmentation fault from GPU at 0xff00000041a20000, ctx_id: 1 (CCS) type: 0 (NotPresent), aborting."]

- id: xpu-kernel-assert
  category: crash
  pattern: |
    global id: \[[\d, ]+\], local id: \[[\d, ]+\] Assertion|^AssertHandler::printMessage
  explanation: An assertion failed inside a SYCL kernel, which aborts the process.
  advice: Check the inputs against the condition in the message.
  examples: ["Loss.cpp:90: operator(): global id: [0,0,0], local id: [0,0,0] Assertion `t < n_classes` failed."]

- id: xpu-no-device
  category: infra
  machine: true
  pattern: |
    No XPU devices? (are|is) available|No device of requested type|XPU device count is zero
    (UR_RESULT_ERROR|PI_ERROR|CL)_DEVICE_NOT_FOUND|UR_RESULT_ERROR_DEVICE_NOT_AVAILABLE|zeInit.* (failed|ZE_RESULT_ERROR_UNINITIALIZED)|Can't initialize Level Zero
    ^(Error: )?No device discovered|Permission denied: '/dev/(dri/|kfd)|/dev/dri/\w+'?: (Permission denied|No such file)
  explanation: The runtime sees no Intel GPU.
  advice: Check the driver with `sycl-ls`, the user's access to /dev/dri, and ZE_AFFINITY_MASK.
  examples:
    - "RuntimeError: No XPU devices are available."
    - "RuntimeError: No device of requested type available. -1 (PI_ERROR_DEVICE_NOT_FOUND)"

- id: xpu-runtime-not-ready
  category: infra
  pattern: could not create an engine|(UR_RESULT_ERROR|ZE_RESULT_ERROR)_(UNINITIALIZED|DEPENDENCY_UNAVAILABLE|INSUFFICIENT_PERMISSIONS)|Failed to initialize Level Zero
  explanation: The runtime did not start on this device. Most often the driver or its OpenCL part is missing, or does not fit the toolkit.
  advice: Check that `sycl-ls` lists the GPU under both Level Zero and OpenCL.
  examples: ["RuntimeError: could not create an engine"]

- id: xpu-out-of-resources
  category: infra
  roles: [taints]
  pattern: (?:UR_RESULT_ERROR|ZE_RESULT_ERROR|PI_ERROR|PI|CL)_(OUT_OF_DEVICE_MEMORY|OUT_OF_RESOURCES|MEM_OBJECT_ALLOCATION_FAILURE)
  signature: XPU $1
  explanation: The driver ran out of device memory or of another resource.
  advice: Check what else runs on this device. If it repeats on an idle one, compare the memory use with the base.
  examples: ["RuntimeError: UR backend failed. UR backend returns:39 (UR_RESULT_ERROR_OUT_OF_DEVICE_MEMORY)"]

- id: no-fp64
  category: unsupported
  lacks: fp64
  pattern: |
    Required aspect fp64 is not supported|FP64 data type is unsupported|(?i:double type is not supported on this platform)
    (?i)(device|platform|GPU) (does not|doesn't) support (fp64|float64|double precision)
    invalid_kernel\("uses-fp64-math|^TypeError: Cannot convert a MPS Tensor to float64
  signature: Required aspect fp64 is not supported on the device
  explanation: The kernel needs double precision, which this device lacks.
  advice: "Declare `lacks: [fp64]` for the platform. In a test of another dtype, look for a double in the kernel."
  examples:
    - "RuntimeError: Required aspect fp64 is not supported on the device"
    - "RuntimeError: FP64 data type is unsupported on current platform."

- id: no-fp16
  category: unsupported
  lacks: fp16
  pattern: Required aspect fp16 is not supported|(?i:(device|platform|GPU) (does not|doesn't) support (fp16|float16|half precision))
  signature: Required aspect fp16 is not supported on the device
  explanation: The kernel needs half precision, which this device lacks.
  advice: "Declare `lacks: [fp16]` for the platform."
  examples: ["RuntimeError: Required aspect fp16 is not supported on the device"]

- id: no-atomic64
  category: unsupported
  lacks: atomic64
  pattern: Required aspect atomic64 is not supported
  signature: Required aspect atomic64 is not supported on the device
  explanation: The kernel needs 64-bit atomics, which this device lacks.
  advice: "Declare `lacks: [atomic64]` for the platform."
  examples: ["RuntimeError: Required aspect atomic64 is not supported on the device"]

- id: sycl-unsupported
  category: unsupported
  pattern: |
    Required aspect \w+ is not supported|Sub-group size \d+ is not supported|The device does not have the \w+ aspect
    (UR_RESULT_ERROR|ZE_RESULT_ERROR|PI_ERROR)_UNSUPPORTED_\w+|(?i:can ?not allocate memory block with size larger than 4 ?GB)
  explanation: The device or its driver lacks a feature that the kernel asks for.
  advice: Skip the test on this platform, or guard the kernel by the device's aspects.
  examples:
    - "RuntimeError: Sub-group size 8 is not supported on the device"
    - "RuntimeError: Native API failed. Native API returns: 44 (UR_RESULT_ERROR_UNSUPPORTED_FEATURE)"

- id: sycl-kernel-incompatible
  category: unsupported
  pattern: Kernel is incompatible with all devices in devs|No kernel named .* was found
  explanation: No build of the kernel fits this device. It needs an aspect such as fp64, or was compiled for other architectures.
  advice: Check TORCH_XPU_ARCH_LIST, and the types that the kernel uses.
  examples: ["RuntimeError: Kernel is incompatible with all devices in devs"]

- id: onednn-unsupported
  category: unsupported
  pattern: (is|are) not supported (in|by) oneDNN|\b(dnnl_unimplemented|status::unimplemented)\b
  explanation: oneDNN does not implement this operation for this dtype, whatever the device can do.
  advice: Record it as a known failure, or route this dtype to another library.
  examples: ["RuntimeError: Double and complex datatype matmul is not supported in oneDNN"]

- id: onednn-no-primitive
  category: unsupported
  pattern: |
    (could not create a primitive descriptor(?: for (?:an?|the) [\w -]+? primitive)?)
  explanation: oneDNN has no implementation for this mix of dtype, shape and layout.
  advice: Run with ONEDNN_VERBOSE=all to see why each implementation was passed over.
  examples: ["RuntimeError: could not create a primitive descriptor for a deconvolution forward propagation primitive"]

- id: onemkl-fft
  category: unsupported
  pattern: |
    FFT_INVALID_DESCRIPTOR|FFT_UNIMPLEMENTED|MKL FFT doesn't support|DFTI ERROR: (Inconsistent configuration|Functionality is not implemented)
  explanation: oneMKL's FFT does not take this dtype, shape or stride.
  advice: Try a newer release of oneMKL or of the backend; later ones take more layouts.
  examples: ["RuntimeError: FFT_INVALID_DESCRIPTOR", "RuntimeError: MKL FFT doesn't support tensor of type: Half"]

- id: onemkl-unsupported
  category: unsupported
  pattern: (?i)(oneMKL|oneMath|oneapi::mkl).*(unsupported device|not implemented|unimplemented|is not supported)
  explanation: oneMKL does not implement this function on this device.
  advice: Skip the test on this platform, or fall back to the CPU.
  examples: ["RuntimeError: oneapi::mkl::blas::gemm: unsupported device: Intel(R) Arc(TM) A770 Graphics"]

- id: xpu-runtime-error
  category: code
  roles: [taints]
  vague: true
  pattern: |
    Native API failed|(UR|level_zero|opencl) backend failed|^RuntimeError: UR error|could not (create|execute) (a primitive|a memory)
  explanation: The SYCL runtime or oneDNN returned an error that names no reason. A bad argument and a driver fault look the same.
  advice: Run the test again with SYCL_UR_TRACE=2 or ONEDNN_VERBOSE=all, and at the base commit.
  examples: ["RuntimeError: Native API failed. Native API returns: -999 (Unknown PI error) -999 (Unknown PI error)"]
