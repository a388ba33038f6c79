"""The classification sets that the TU site publishes, spelled as its addresses spell them."""

SITE = "https://www.chrsmrrs.com/graphkerneldatasets"

NAMES = (
    "MUTAG",
    "PROTEINS",
    "ENZYMES",
    "NCI1",
    "PTC_MR",
    "IMDB-BINARY",
    "REDDIT-BINARY",
    "REDDIT-MULTI-5K",
)
