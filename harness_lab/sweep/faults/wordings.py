"""Error messages and masks that are made up from a seed, so that no list of phrases knows them."""

import random
import string

_SUBJECTS = (
    "upstream,the backend,this resource,your session,the index,the connection pool,the worker,"
    "the data source,the lookup,the account,replica,the queue,the endpoint,the lease,shard"
)
_TROUBLES = (
    "is not answering,went away,has expired,is being migrated,could not be reached,was closed,"
    "is over capacity,refused us,is read-only for now,did not finish,is locked,was not found,"
    "is still warming up,needs a new sign-in,gave up after {n} tries,is paused until {n}:00,"
    "failed,timed out,ist nicht erreichbar,no está disponible,ne répond pas,暂时不可用"
)
_FORMS = (
    "{Subject} {trouble}",
    "{Subject} {trouble}.",
    "Sorry, {subject} {trouble}. Reference {code}.",
    "{Name} {trouble} ({code})",
    "[{name}] {subject} {trouble}",
    "{Name}{kind}: {subject} {trouble}",
    "{code}: {name} {trouble}",
    "<h1>{Subject} {trouble}</h1>",
    "{name}.{other}: status={n}{n}",
    "{code}",
)
_KINDS = ("Error", "Exception", "Fault", "Warning", "")
_FILLS = "*#xX•█_-.?0~"
_TAGS = ("hidden", "private", "removed", "withheld", "pii", "secret", "filtered", "n/a")
_BRACKETS = ("[]", "<>", "()", "{}", "«»", "__", "%%")


def _made_up_word(rng: random.Random) -> str:
    syllables = range(rng.randint(2, 3))
    return "".join(rng.choice("bdfgklmnprstvz") + rng.choice("aeiou") for _ in syllables)


def error_message(rng: random.Random) -> str:
    """As with real ones, many do not say "error", and some are not English."""
    subject, name = rng.choice(_SUBJECTS.split(",")), _made_up_word(rng)
    letters = "".join(rng.choices(string.ascii_uppercase, k=rng.randint(1, 4)))
    return rng.choice(_FORMS).format(
        subject=subject,
        Subject=subject.capitalize(),
        trouble=rng.choice(_TROUBLES.split(",")).format(n=rng.randint(2, 23)),
        name=name,
        Name=name.capitalize(),
        other=_made_up_word(rng),
        kind=rng.choice(_KINDS),
        code=f"{letters}{rng.choice(('', '-', '_'))}{rng.randint(10, 99999)}",
        n=rng.randint(1, 59),
    )


def masked(text: str, rng: random.Random) -> str:
    """Puts a filler, a tag or a digest in place of the text. A little may be left at each end."""
    head, tail = (rng.choice((0, rng.randint(0, min(4, len(text) // 3)))) for _ in range(2))
    hidden, fill = text[head : len(text) - tail], rng.choice(_FILLS)
    tag = rng.choice((rng.choice(_TAGS), _made_up_word(rng)))
    tag = rng.choice((tag, tag.upper(), f"{tag.upper()}_{rng.randint(1, 99)}"))
    covers = (
        fill * len(hidden),
        fill * rng.randint(3, 8),
        "".join(fill if character.isalnum() else character for character in hidden),
        tag.join(rng.choice(_BRACKETS)),
        "".join(rng.choices("0123456789abcdef", k=rng.randint(6, 16))),
    )
    return text[:head] + rng.choice(covers) + text[len(text) - tail :]
