# Downloads and connections. What goes to this machine itself is the test's own affair. Words that a project may use of
# its own things, such as a rate limit or a proxy, count only beside a mark of the network: a status, an address, an errno.
- id: local-connection
  category: code
  pattern: |
    (?i)(host='|connect to |connection to |https?://|dial tcp |\(')\[?(localhost|127\.\d+\.\d+\.\d+|0\.0\.0\.0|::1)\b.*(refused|reset|Max retries|connect|Server Error)|Error: 5\d\d .*//(localhost|127\.0\.0\.1)
  unless: (?i)proxy|timed out
  explanation: A server on this machine did not answer. The test or its job should have started it.
  advice: Look for why that server did not start, or stopped.
  examples: ["ConnectionError: HTTPConnectionPool(host='localhost', port=8000): Max retries exceeded with url: /"]

- id: name-resolution
  category: infra
  roles: [download]
  machine: true
  pattern: |
    Temporary failure (in name resolution|resolving)|Name or service not known|(Could not|Couldn't|[Uu]nable to) resolve (host( ?name| address)?($|[:.;\]]| ['‘\x22(]| [\w-]+[.:])|proxy( name|: |$| '?[\w-]+\.))|Failed to resolve '[\w.-]+' \(|NameResolutionError
    getaddrinfo (failed|ENOTFOUND|EAI_AGAIN)|nodename nor servname provided|No address associated with hostname|No such host is known|dial tcp: lookup
  explanation: A host's name could not be looked up.
  advice: Check the runner's DNS and proxy settings, and run the job again.
  examples:
    - "urllib.error.URLError: <urlopen error [Errno -3] Temporary failure in name resolution>"
    - "fatal: unable to access 'https://git.example.com/a/': Could not resolve host: git.example.com"

- id: certificate
  category: infra
  roles: [download]
  machine: true
  pattern: |
    SSL certificate problem|CERTIFICATE_VERIFY_FAILED|certificate verif(y|ication) failed|x509: certificate|unable to get local issuer certificate
  unless: &local (?i)localhost|127\.0\.0\.1
  explanation: A server's certificate was not accepted.
  advice: Check the runner's clock, its certificate store and its proxy.
  examples: ["curl: (60) SSL certificate problem: certificate has expired"]

- id: server-unavailable
  category: infra
  roles: [download]
  machine: true
  pattern: |
    HTTP Error (429|50[0234])|\b(429 Client|50[0234] Server) Error|returned error: (429|50[0234])|too many (429|50\d) error responses
    \b(502 +Bad Gateway|503 +Service (Temporarily )?Unavailable|504 +Gateway Time-?out|429 +Too Many Requests)|ERROR (429|50[0234]):\s
    \btoomanyrequests:|\(TooManyRequestsException\)|(?i:(\bAPI |(https?://|\b(403|429)\b).*)rate limit exceeded|rate limit exceeded.*(https?://|\b(403|429)\b))
    (?i)reached your .*pull rate limit|(request failed with status code|does not indicate success:|unexpected HTTP (status|response):) (429|50[0234])
    \b(429 \(Too Many Requests|502 \(Bad Gateway|503 \(Service Unavailable|504 \(Gateway Time-?out)\)
  unless: *local
  explanation: A server was down or refused the rate of requests.
  advice: Run the job again later, or use a mirror.
  examples:
    - "urllib.error.HTTPError: HTTP Error 503: Service Unavailable"
    - "toomanyrequests: You have reached your pull rate limit."

- id: not-found-online
  category: code
  pattern: |
    HTTP Error 404|404 Client Error|returned error: 404|ERROR 404|manifest unknown|couldn't find remote ref|Unable to resolve action
  explanation: The server answered that this address does not exist.
  advice: Correct the address or the version in it.
  examples: ["urllib.error.HTTPError: HTTP Error 404: Not Found"]

- id: access-refused
  category: infra
  pattern: |
    HTTP Error 40[137]|40[13] Client Error|returned error: 40[137]|Authentication failed for|Permission denied \(publickey|Bad credentials|pull access denied|could not read Username
  unless: *local
  explanation: A server refused the credentials. They may have expired, or the change may ask for something private.
  advice: Check the token. Pull requests from forks get no secrets.
  examples: ["urllib.error.HTTPError: HTTP Error 403: Forbidden"]

- id: download-failed
  category: infra
  roles: [download]
  machine: true
  pattern: |
    Network is unreachable|No route to host|\bProxyError\(|ProxyError: .*(://|[Cc]onnect|\b[45]\d\d\b)|Tunnel connection failed|Proxy CONNECT aborted|Conda(HTTP|SSL)Error
    HTTPS?ConnectionPool\(host=.*(Max retries exceeded|timed out)|urlopen error .*(timed out|reset by peer|WinError 1006\d|EOF occurred)
    ^curl: \((5|6|7|18|28|35|52|55|56|92)\)|RPC failed; |fatal: early EOF|unexpected disconnect while reading|remote end hung up unexpectedly|gnutls_handshake\(\) failed
    Failed to connect to \S+ port|ssh: connect to host|^E: Failed to fetch|Hash Sum mismatch|Unable to establish SSL connection|^Connecting to .* failed:\s
    TLS handshake timeout|dial tcp .*(i/o timeout|refused)|Client\.Timeout exceeded|net/http: request canceled|\b(ECONNRESET|ETIMEDOUT)\b|socket hang up
    IncompleteRead\(|ContentTooShortError|ChunkedEncodingError|couldn't connect to 'https://|Failed to download action|error sending request for url
  unless: (?i)(localhost|127\.0\.0\.1)|\b404\b
  explanation: A download or an upload failed on the network.
  advice: Run the job again. If it repeats, check the runner's proxy, or use a mirror.
  examples:
    - "CondaHTTPError: HTTP 000 CONNECTION FAILED for url <https://mirror.example.org/repodata.json>"
    - "error: RPC failed; curl 56 GnuTLS recv error (-9): Error decoding the received TLS packet."
    - "ReadTimeoutError: HTTPSConnectionPool(host='mirror.example.org', port=443): Read timed out."

- id: index-unreachable
  category: infra
  machine: true
  explains: [no-distribution]
  pattern: Retrying \(Retry\(total=0,.* after connection broken by '(\w+)|Could not fetch URL .*(problem confirming the ssl|connection error)
  signature: "pip could not reach the index: $1$2"
  explanation: pip gave up on reaching the package index, and so found no release.
  advice: Check the runner's DNS and proxy settings, and run the job again.
  examples: ["WARNING: Retrying (Retry(total=0, connect=None)) after connection broken by 'NewConnectionError(...)'"]

- id: package-index-stale
  category: infra
  pattern: "^E: Failed to fetch"
  explanation: The mirror no longer has a file that the machine's list of packages names.
  advice: Run `apt-get update` before the install.
  examples: ["E: Failed to fetch http://mirror.example.org/pool/z/zlib_1.2_amd64.deb  404  Not Found"]

- id: download-corrupt
  category: infra
  pattern: |
    THESE PACKAGES DO NOT MATCH THE HASHES|ChecksumMismatchError|gzip: stdin: unexpected end of file|Unexpected EOF in archive
  explanation: A downloaded file is cut or altered, or the change gives a wrong checksum.
  advice: Clear the download cache and run the job again.
  examples: ["gzip: stdin: unexpected end of file"]

- id: port-in-use
  category: infra
  pattern: (?i)(^|[^\w ] *|\d |\b(the|local|bind|socket|listen|error) )address already in use|EADDRINUSE|Only one usage of each socket address|port is already allocated
  signature: Address already in use
  explanation: Another process holds the port. It may be another job's, or one that an earlier test left.
  advice: Let the system choose a free port, and end leftover processes.
  examples: ["OSError: [Errno 98] Address already in use"]

- id: connection-lost
  category: infra
  vague: true
  pattern: |
    Connection (reset|closed) by (remote )?peer|Remote end closed connection|forcibly closed by the remote host|Connection aborted
    urlopen error|Connection timed out|The (read|handshake) operation timed out|^(TimeoutError|socket\.timeout): timed out$|UNEXPECTED_EOF_WHILE_READING
  unless: urlopen error (unknown url type|no host given|.*(No such file|not on local host))
  explanation: The other end went away. In a distributed test, that is most often another rank that failed first.
  advice: Look for the first error of each process.
  examples: ["RuntimeError: [pair.cc:525] Read error: Connection reset by peer"]

- id: transfer-failed
  category: infra
  vague: true
  pattern: |
    fatal: unable to access 'https?://|(?i:check(out)? your (internet|network) connection)|download has timed out
    Server error '5\d\d [\w ]+' for url|CONNECT tunnel failed|(?i:error (occurred |happened )?(while|when) downloading|failed to download)
    Unable to (down|up)load (and extract |the )?artifact|Artifact (down|up)load failed|Failed to resolve action download info
    ^E: Unable to fetch some archives|stream error received: |HTTP/2 stream \d+ was not closed cleanly|(?i:(failed|unable) to (fetch|retrieve|pull|clone|upload):? .?https?://)
  unless: (?i)localhost|127\.0\.0\.1|\b404\b|not found|\b((in)?to|from) (the )?(device|gpu|host|\w+ memory)\b
  explanation: A download or an upload failed, and the message does not say why.
  advice: Run the job again. If it repeats, check the address and the runner's proxy.
  examples: ["fatal: unable to access 'https://git.example.com/a/': Recv failure"]

- id: connection-refused
  category: code
  vague: true
  pattern: ConnectionRefusedError|Connection refused|BrokenPipeError|NewConnectionError|^EOFError$
  explanation: Nothing listens at the other end, which is most often a process that the test itself starts.
  advice: Look for why that process did not start, or stopped.
  examples: ["ConnectionRefusedError: [Errno 111] Connection refused"]
