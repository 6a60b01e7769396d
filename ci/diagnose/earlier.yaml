# How the rules differ from those of release 0.1.0, whose signatures users have stored. With these a failure is
# diagnosed once more, to find the signature that it had then. List here each rule that you add or change.
added:
- linker-out-of-memory
- mlir-pipeline-failed
- mlir-error
- kernel-launch-failure
- gpu-driver-did-not-start
- transfer-failed
- workflow-mistake
- container-failed
- job-stalled
- container-hook-failed
- dtype-unsupported
- test-file-crashed
- test-file-killed
- failed-elsewhere
- dll-missing
- error-sentence
- disk-nearly-full
- crash-handler
- capability-missing
- package-index-stale
- no-runner
- model-out-of-memory
- model-not-loaded
- model-left-no-result
- model-timeout
changed:
  disk-fault:
    unless: ''
  host-out-of-memory:
    unless: static TLS block
  cmake-error:
    roles: []
  build-graph-error:
    roles: []
  collective-timeout:
    roles: []
  compile-error:
    unless: (?i)no space left on device|disk quota exceeded|not enough space on the disk|input/output error|cannot allocate memory|read-only file system|C1060|C1076
  name-resolution:
    pattern: |
      Temporary failure (in name resolution|resolving)|Name or service not known|(Could not|Couldn't|[Uu]nable to) resolve (host|proxy)|Failed to resolve '
      getaddrinfo (failed|ENOTFOUND|EAI_AGAIN)|nodename nor servname provided|No address associated with hostname|No such host is known|dial tcp: lookup
  connection-lost:
    unless: ''
  gpu-no-device:
    pattern: |
      No (CUDA|HIP) GPUs are available|no (CUDA|ROCm)-capable device is detected|(cuda|hip)ErrorNoDevice|CUDA_ERROR_NO_DEVICE
      Found no NVIDIA driver|NVIDIA-SMI has failed|^No devices were found|ROCk module is NOT loaded|Unable to open /dev/kfd|no GPUs found
      CUDA-capable device\(s\) is/are busy or unavailable|all CUDA-capable devices are busy or unavailable
      could not select device driver|nvidia-container-cli: |error gathering device information while adding custom device
  job-cancelled:
    pattern: |
      The operation was canceled|^Aborted by \S|^Finished: ABORTED
