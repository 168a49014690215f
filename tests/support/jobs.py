"""Jobs whose error only a passing log, or a person, can tell from what they always print."""

from ciwatch.demo.world import Step

NEW = "manifest lists 12 shards but the folder holds 11"
USUAL = ["error: metrics upload failed after 2.5 s (ignored)", "fatal: no tag matches this commit"]
CHATTER = ["Packing the checkpoint", "Writing the index"]


def passing(*more):
    return Step("Export", 9, [*CHATTER, *more, *USUAL])


def failing(line=NEW):
    return Step("Export", 9, [*CHATTER, line, *USUAL], "failure")
