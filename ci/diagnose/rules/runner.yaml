# GitHub Actions, Jenkins and Docker.
- id: runner-lost
  category: infra
  roles: [job-end]
  machine: true
  pattern: |
    The runner has received a shutdown signal|lost communication with the server|was not acquired by Runner|hosted runner encountered an error
    ChannelClosedException|AgentOfflineException|RequestAbortedException|Agent went offline|Cannot contact \S+: |seems to be removed or offline|Agent was removed
    Job failed \(system failure\)|We stopped hearing from agent
  signature: the runner was lost
  explanation: The runner stopped, or lost its connection, while the job ran.
  advice: Run the job again. If it repeats on this job alone, check whether the job exhausts the runner's memory.
  examples:
    - "The self-hosted runner: arc-3 lost communication with the server."
    - "The runner has received a shutdown signal."

- id: no-runner
  category: infra
  pattern: No runner matching the specified labels|No (online|enabled) .*runner .*match
  explanation: No runner with the job's labels was there to take it.
  advice: Check that a runner with each label of `runs-on` is online.
  examples: ["No runner matching the specified labels was found: self-hosted, arc"]

- id: job-timeout
  category: timeout
  roles: [job-end]
  pattern: |
    has exceeded the maximum execution time|The action .*has timed out|Cancelling nested steps due to timeout
    Timeout has been exceeded|Build timed out \(after|execution took longer than|Too long with no output|Timeout of \d+ms hit
  signature: the job reached its time limit
  explanation: The job or one of its steps reached its time limit.
  advice: Find the last test that started. If none hung, split the job into more shards.
  examples: ["The job running on runner pvc has exceeded the maximum execution time of 300 minutes."]

- id: docker-daemon
  category: infra
  machine: true
  pattern: Cannot connect to the Docker daemon|permission denied while trying to connect to the [Dd]ocker|The container name .* is already in use
  explanation: Docker is not running, refuses this user, or still holds an earlier job's container.
  advice: Restart Docker on the runner and remove old containers.
  examples: ["Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?"]

- id: workflow-mistake
  category: code
  pattern: |
    Input required and not supplied: |Can't find 'action\.ya?ml'|The (template|workflow) is not valid|Artifact not found for name
    ^(Error: )?(No files were found with the provided path|No file in .* matched to )|invalid reference format|\bnot our ref\b
  explanation: The workflow names an input, a file, an artifact or a commit that does not exist.
  advice: Correct the step's inputs, or find why an earlier step did not make the file.
  examples: ["Input required and not supplied: path"]

- id: container-failed
  category: infra
  pattern: |
    Error response from daemon: |OCI runtime (create|start) failed|failed to create (containerd|shim) task|failed to come online
  unless: manifest unknown|exec:? \\*"|executable file not found|invalid (reference|mount|volume|argument)
  explanation: A container's image could not be pulled, or the container did not start.
  advice: Run the job again. If it repeats, check the runner's container runtime and its login to the registry.
  examples: ["Error response from daemon: Head \"https://registry.example.org/v2/a/manifests/1\": no basic auth credentials"]

- id: container-exec-failed
  category: code
  roles: [error-line, child]
  vague: true
  pattern: 'OCI runtime exec failed: '
  explanation: A command could not be started in the container.
  advice: Check that the image holds the program, and that the container still runs.
  examples: ["OCI runtime exec failed: unable to start container process: chdir to cwd failed"]

- id: job-stalled
  category: timeout
  roles: [job-end]
  pattern: No output has been received in the last
  explanation: The job printed nothing for so long that it was ended.
  advice: Find the last command or test that started.
  examples: ["No output has been received in the last 10m0s"]

- id: artifact-service
  category: infra
  machine: true
  pattern: |
    Artifact storage quota has been hit|Failed to (Create|Finalize|List)Artifacts?: (Unable to make request|Failed to make request)|Upload progress stalled
  explanation: GitHub's artifact service did not take the request.
  advice: Run the job again, or free the artifact storage.
  examples: ["Failed to CreateArtifact: Artifact storage quota has been hit."]

- id: job-cancelled
  category: infra
  vague: true
  pattern: |
    (The operation|A task) was canceled|^Aborted by \S|^Finished: ABORTED
  explanation: The job was cancelled, by a person, a newer run or a time limit.
  advice: Run it again.
  examples: ["The operation was canceled."]

- id: timeout-status
  category: timeout
  vague: true
  pattern: |
    (exit code|exit status) 124\b|^timeout: sending signal|^Command took >\d+min
  explanation: The exit status is that of `timeout`, when the command runs past its limit.
  advice: Find the last test that started.
  examples: ["Process completed with exit code 124."]

- id: exit-status
  category: code
  roles: [status, child]
  vague: true
  pattern: |
    Process completed with exit code|script returned exit code|(failed|terminated) with exit code|Job failed: exit
    returned non-zero exit status|[Pp]rocess (\d+ )?exited with (error )?code|marked build as failure|^Finished: (FAILURE|UNSTABLE)
    Exited with code|returned a non-zero code|ChildFailedError|^SystemExit\b
  explanation: A command failed, and no message in its output is known as an error.
  advice: Read the end of its output. A rule of your own can name the message.
  examples: ["Process completed with exit code 1."]

- id: container-hook-failed
  category: code
  roles: [status, child]
  vague: true
  pattern: 'Executing the custom container implementation failed|failed to run script step: '
  explanation: A step in a Kubernetes pod failed. The runner says this whatever the reason.
  advice: Read the end of the step's output.
  examples: ["Executing the custom container implementation failed."]

- id: runner-check
  category: infra
  pattern: '^Runner check failed: '
  explanation: The runner failed the check that comes before each job, so no test ran. A change to the build can do that too.
  advice: Run `ci runner check` on it, and rerun the job on another runner.
  examples: ["Runner check failed: sycl-trace: command not found"]
