"""Made-up tickets, whose subject follows from a few of their words."""

import numpy as np
import pandas as pd

KEYWORDS = {
    "billing": ["invoice", "refund", "charged", "청구서", "发票"],
    "delivery": ["parcel", "courier", "shipped", "배송", "快递"],
    "login": ["password", "locked", "Anmeldung", "비밀번호", "🔑"],
}
FILLERS = [
    *("hello", "please", "help", "me", "with", "my", "the", "a", "since", "today"),
    *("again", "thanks", "really", "why", "is", "it", "not", "still", "we", "need"),
]
AWKWARD = [
    "",
    "   ",
    "REFUND   my\tInvoice!!",
    "🔑🔑 👩‍👩‍👧 locked",
    "배송이 아직 안 왔어요",
    "我的发票在哪里",
    "courier " + "please help me, très 한글 " * 400,
    "ｐａｓｓｗｏｒｄ",  # noqa: RUF001
]


def ticket(random, *subjects):
    words = [*random.choice(FILLERS, random.integers(4, 12)), *(random.choice(KEYWORDS[name]) for name in subjects)]
    return " ".join(random.permutation(words))


def tickets(rows=600, seed=0):
    random = np.random.default_rng(seed)
    subjects = random.choice(list(KEYWORDS), rows)
    return pd.DataFrame({"message": [ticket(random, subject) for subject in subjects], "subject": subjects})


def tagged_tickets(rows=900, seed=0):
    """Each has a list of any of the subjects, which may be empty."""
    random = np.random.default_rng(seed)
    tags = [[name for name in KEYWORDS if random.random() < 0.4] for _ in range(rows)]
    return pd.DataFrame({"message": [ticket(random, *names) for names in tags], "tags": tags})
