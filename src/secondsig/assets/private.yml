# Candidates for private information. The first group is the value. scan/private.py weighs each match.
rules:
  - id: secondsig.address
    name: An RFC 1918 address
    pattern: '\b((?:10\.[0-9]{1,3}|172\.(?:1[6-9]|2[0-9]|3[01])|192\.168)\.[0-9]{1,3}\.[0-9]{1,3})\b'
    min_entropy: 0.0
    confidence: medium
  - id: secondsig.mac
    name: A MAC address
    pattern: '(?i)\b((?:[0-9a-f]{2}:){5}[0-9a-f]{2}|(?:[0-9a-f]{2}-){5}[0-9a-f]{2}|(?:[0-9a-f]{4}\.){2}[0-9a-f]{4})\b'
    min_entropy: 0.0
    confidence: medium
  - id: secondsig.email
    name: An email address
    pattern: '([A-Za-z0-9][A-Za-z0-9._%+-]{0,63}@(?:[A-Za-z0-9-]+\.)+[A-Za-z]{2,})\b'
    min_entropy: 0.0
    confidence: medium
  - id: secondsig.home
    name: A home folder
    pattern: '((?:/home/|/Users/|[A-Za-z]:\\{1,2}[Uu]sers\\{1,2})[A-Za-z][A-Za-z0-9._-]*[A-Za-z0-9])'
    min_entropy: 0.0
    confidence: medium
