- id: secondsig-scan
  name: secondsig scan
  description: Find secrets, hidden Unicode and private information in the staged files.
  entry: secondsig scan --
  language: python
  require_serial: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
- id: secondsig-check
  name: secondsig check
  description: Prove the change with the project's tests and tools.
  # pre-commit points VIRTUAL_ENV at its own environment, which lacks the project's dependencies.
  entry: env -u VIRTUAL_ENV secondsig check
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: 3.2.0
