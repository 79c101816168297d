"""Tells a credential from a setting, so that an import leaves it out of Git.

A false alarm costs one `pulumi config set`; a miss is in the history for good.
"""

import re

_TELLING_NAME = re.compile(
    r"PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|CREDENTIAL|PRIVATE|APIKEY|ACCESSKEY|LICEN[CS]E"
    r"|CONNECTION_?STRING|(^|[_.-])(KEY|PASS|PWD|PAT|AUTH|CREDS?|DSN|BEARER|SALT)([_.-]|$)",
    re.IGNORECASE,
)
# Such a variable says where the credential is, and is none itself.
_POINTER = re.compile(r"[_.-](NAME|NAMESPACE|PATH|FILE|DIR|REF)$|^RELATED_IMAGE", re.IGNORECASE)
_TELLING_VALUE = re.compile(
    r"(://|^)[^/\s:@]*:[^\s@]+@(?!sha\d{3}:)|://[^/\s:@]{16,}@"  # A login in an address.
    r"|-----BEGIN [A-Z ]*PRIVATE KEY"
    r"|\beyJ[\w-]+\.[\w-]+\."  # A JSON Web Token.
    r"|\b(AKIA|ASIA)[A-Z0-9]{16}|\b(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sha256~|hvs\.)\S{8}"
    r"|hooks\.slack\.com/services/"
    r"|(?i:(password|passwd|pwd|secret|token|key|sig)\"?\s*(=|\":)\s*\S)|(?i:^(bearer|basic) \S{8})"
)
# A long run of letters of both cases and digits is no word.
_RANDOM = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[A-Za-z0-9+/_=-]{24,}|[0-9a-f]{32,}")


def looks_secret(name: str, value: str) -> bool:
    if value.lower() in ("", "true", "false") or re.fullmatch(r"\$\(\w+\)", value):
        return False
    if _TELLING_VALUE.search(value) or _RANDOM.fullmatch(value):
        return True
    return bool(_TELLING_NAME.search(name)) and not _POINTER.search(name)
