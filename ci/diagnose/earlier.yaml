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
- toolkit-missing
- container-exec-failed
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
  server-unavailable:
    pattern: |
      HTTP Error (429|50[0234])|\b(429 Client|50[0234] Server) Error|returned error: (429|50[0234])|too many (429|50\d) error responses
      \b(502 +Bad Gateway|503 +Service (Temporarily )?Unavailable|504 +Gateway Time-?out|429 +Too Many Requests)|ERROR (429|50[0234]):\s
      (?i)toomanyrequests|request failed with status code (429|50[0234])|rate limit exceeded|reached your .*pull rate limit|does not indicate success: (429|50[0234])|unexpected HTTP (status|response): 50[0234]
  download-failed:
    pattern: |
      Network is unreachable|No route to host|ProxyError|Tunnel connection failed|Proxy CONNECT aborted|Conda(HTTP|SSL)Error
      HTTPS?ConnectionPool\(host=.*(Max retries exceeded|timed out)|urlopen error .*(timed out|reset by peer|WinError 1006\d|EOF occurred)
      ^curl: \((5|6|7|18|28|35|52|55|56|92)\)|RPC failed; |fatal: early EOF|unexpected disconnect while reading|remote end hung up unexpectedly|gnutls_handshake\(\) failed
      Failed to connect to \S+ port|ssh: connect to host|^E: Failed to fetch|Hash Sum mismatch|Unable to establish SSL connection|^Connecting to .* failed:\s
      TLS handshake timeout|dial tcp .*(i/o timeout|refused)|Client\.Timeout exceeded|net/http: request canceled|\b(ECONNRESET|ETIMEDOUT)\b|socket hang up
      IncompleteRead\(|ContentTooShortError|ChunkedEncodingError|couldn't connect to 'https://|Failed to download action|error sending request for url
  port-in-use:
    pattern: |-
      (?i)address already in use|EADDRINUSE|Only one usage of each socket address|port is already allocated
