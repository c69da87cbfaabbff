"""Write a reward's own card, or put its weights into a card that TRL wrote."""

from irltt.hub.card import stated_metadata, template
from irltt.pretrained.saved import CARD_MARK, SavedReward

_START, _END = "<!-- irltt rewrites this section with each save. -->", "<!-- End of irltt's section. -->"
_NEXT_HEADING = "\n## Citations\n"  # in TRL's card


def reward_card(reward: SavedReward, name: str) -> str:
    """Return the card of a reward that is shared by itself, under `name`."""
    metadata = stated_metadata({}, "irltt", "reward", library_name="irltt").to_yaml()
    return template("reward_card").render(metadata=metadata, mark=CARD_MARK, name=name, reward=reward)


def has_reward_section(card: str) -> bool:
    return _END in card.partition(_START)[2]


def with_reward_section(card: str, reward: SavedReward) -> str:
    """Add the section to a card, or replace the one that it has."""
    section = f"{_START}\n{template('reward').render(reward=reward)}\n{_END}"
    if has_reward_section(card):
        before, _, rest = card.partition(_START)
        return before + section + rest.partition(_END)[2]
    before, heading, after = card.partition(_NEXT_HEADING)
    return f"{before.rstrip()}\n\n{section}\n{heading}{after}"
