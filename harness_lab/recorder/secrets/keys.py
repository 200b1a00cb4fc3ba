"""The shapes in which services issue their keys.

Most prefixes and lengths are facts from the default rules of gitleaks, as of its commit 420a0f55
(github.com/gitleaks/gitleaks, MIT licence, Copyright (c) 2019 Zachary Rice).
"""

from collections.abc import Iterator
from functools import cache

from .looks import Span, compiled, looks_random

SHORTEST_KEY = 16

# By the fewest characters that follow. Keys grow longer over the years, so there is no most.
_PREFIXES = {
    10: "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_ FLWSECK_TEST- FLWSECK-",
    16: """xoxa- xoxb- xoxe- xoxo- xoxp- xoxr- xoxs- xapp- xai- sm_aat_ sm_pat_ sm_sat_ NRJS-
        glpat- glcbt- gldt- glffct- glft- glimt- glagent- gloas- glptt- glrt- glsoat- GR1348941""",
    20: """ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ hf_ gsk_ lsv2_ whsec_ tvly- pplx- nvapi- pcsk_
        GOCSPX- LTAI sq0atp- sq0csp- NRAK- NRII-""",
    30: """AIza ya29. AQVN ATATT3 AGE-SECRET-KEY-1 api_org_ CLOJARS_ dnkey- doo_v1_ dop_v1_
        dor_v1_ dp.pt. duffel_test_ duffel_live_ EZAK EZTK fio-u- fo1_ glsa_ ico- lin_api_ npm_ ntn_
        p8e- PMAK- pnu_ pscale_tkn_ pscale_oauth_ pscale_pw_ pul- pypi-AgE r8_ rdme_ rubygems_
        s-s4t2ud- s-s4t2af- sbp_ sgp_ sha256~ shippo_live_ shippo_test_ shpat_ shpca_ shppa_ shpss_
        sntryu_ tfp_ tk-us- xkeysib- access-sandbox- access-development- access-production-""",
    80: "hvs. hvb. v1.0- EAAM EAAC",
}
_OTHER_SHAPES = r"""
      [sr]k[-_](?=[\w-]{0,200}?[A-Z0-9])[\w-]{16,} | sk-[\w-]{20,}     # OpenAI, Anthropic
    | (?:ops_eyJ|sntrys_eyJ|eyJrIjoi|glc_|fm1[ar]_|fm2_)[\w+/=]{32,}   # 1Password, Sentry, others
    | (?:A3T[A-Z0-9]|ABIA|ACCA)[A-Z0-9]{16}\b                          # AWS
    | [\w~.]{3}\dQ~[\w~.-]{31,}                                        # Azure
    | (?:SK|dapi|key-)[\da-fA-F]{32}\b                                 # Twilio, Databricks, Mailgun
    | [\da-f]{32}-us\d\d?\b                                            # Mailchimp
    | API-[A-Z\d]{26}\b                                                # Octopus
    | 4b1d(?=\w{0,37}[G-Zg-z])[A-Za-z\d]{38}\b                         # ClickHouse
    | EAAA[\w-]{60}(?![\w+/=-])                                        # Square
    | \w{6}_\w{29}_mmk\b                                               # MaxMind
    | (?:SG|dt0c01|pat|sat)\.[\w-]{22,24}\.[\w-]{24,}(?:\.\w{20})?     # SendGrid and others
    | \w{14}\.atlasv1\.[\w=-]{60,}                                     # Terraform
    | (?:sc|ext|scauth|authress)_\w{5,30}\.\w{4,6}\.acc[\w-]{11,33}\.[\w+/=-]{30,}  # Authress
    | \d{15,16}\|[\w-]{27,}                                            # Facebook
    | (?<=hooks\.slack\.com/)(?:services|workflows|triggers)/[A-Za-z\d+/]{40,}
    | (?<=/IncomingWebhook/)\w{32}/[\w-]{36}                           # Teams
    | (?<=/api/webhooks/)\d{17,20}/[\w-]{60,}                          # Discord
"""
# These are told even where they run into the word before them.
_UNMISTAKABLE = r"""
      sk[-_](?:(?:proj|ant|svcacct|admin|or|live|test)[-_]|(?=[A-Za-z0-9]{40}))
      (?=[\w-]{0,40}?[A-Z])(?=[\w-]{0,40}?\d)[\w-]{20,}
    | (?:gh[pousr]|github_pat)_[A-Za-z\d]{20}\w*
    | A[KS]IA[A-Z\d]{16}                                               # AWS
    | eyJ[\w-]{8,500}\.[\w-]{8,}\.[\w-]{8,}                            # JSON web tokens
    | :A(?<=\d{8}:A)[\w-]{34}(?![\w-])                                 # Telegram
"""


@cache
def _pattern() -> str:
    # A GitLab token may end in a dot and a checksum.
    prefixed = "|".join(
        rf"(?:{'|'.join(prefixes.replace('.', '[.]').split())})[\w-]{{{fewest},}}(?:\.\w{{9}}\b)?"
        for fewest, prefixes in _PREFIXES.items()
    )
    return rf"(?ax) (?<![A-Za-z0-9])(?:{prefixed}|{_OTHER_SHAPES}) | {_UNMISTAKABLE}"


def keys_in(word: str) -> Iterator[Span]:
    """A name such as `hf_hub_download_with_retries_2` has a key's prefix, and is none."""
    at = 0
    while match := compiled(_pattern()).search(word, at):
        is_key = compiled(r"^sk-|[A-Za-z0-9]{16}").search(match[0]) or looks_random(match[0])
        if is_key:
            yield match.span()
        at = match.end() if is_key else match.start() + 1
