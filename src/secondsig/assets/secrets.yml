# What the maintained rule set leaves out. The first group is the secret.
rules:
  - id: secondsig.assigned-key
    name: A key assigned in code or settings
    pattern: '(?i)(?:api_?key|[_.-]key|secret|token|passw(?:or)?d|passphrase|credential)s?["'']?[ \t]{0,8}(?::[ \t]?str(?:ing)?[ \t]?=|:=|=>|[:=])[ \t]{0,8}["'']([^\s"''{}<>]{8,200})["'']'
    min_entropy: 2.8
    confidence: medium
  - id: secondsig.assigned-variable
    name: A key assigned without quotes
    pattern: '(?i)(?:api_?key|[_.-]key|secret|token|passw(?:or)?d|passphrase)(?:=|: )([A-Za-z0-9+/=_!@#%^*-]{12,200})(?:[ \t\r\n&"'']|$)'
    min_entropy: 3.0
    confidence: medium
  - id: secondsig.aws-access-key
    name: AWS access key id
    pattern: '\b((?:AKIA|ASIA)[A-Z0-9]{16})\b'
    min_entropy: 2.5
    confidence: medium
  - id: secondsig.prefixed-key
    name: A key with a provider's prefix
    pattern: '\b((?:sk-|gh[pousr]_|github_pat_|xox[abps]-|glpat-)[A-Za-z0-9_-]{20,250})'
    min_entropy: 3.2
    confidence: medium
