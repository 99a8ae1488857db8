"""Relays that their platform calls a light, but whose name says that they feed an appliance."""

import re

from hub.entities.guarded_names import names_a_light
from hub.model import Device, Kind
from hub.search.tokenizer import wording
from hub.text import fold

# In every language of `search/words`. A `*` stands for the start of a compound.
_WORDS = fold("""*fridge fridges refrigerator refrigerators freezer freezers *kühlschrank kuehlschrank gefrierschrank
    gefriertruhe tiefkühltruhe nevera frigo frigorífico frigorifero congelador congélateur congelatore réfrigérateur
    *koelkast *vriezer lodówka zamrażarka холодильник морозилка морозильник морозильна морозильная
    boiler immersion furnace *heater heaters heating radiator radiators towel *heizung *heizkörper warmwasser *kessel
    caldera calentador calefacción radiador chaudière chauffe chauffage radiateur caldaia scaldabagno riscaldamento
    termosifone *ketel *verwarming kachel bojler kocioł ogrzewanie grzejnik бойлер котёл водонагреватель водонагрівач
    отопление обогрев обогреватель опалення обігрів обігрівач heated подогрев підігрів полотенцесушитель
    *pump pumps *pumpe bomba pompa pompe *pomp насос помпа
    oven kettle cooker stove *ofen wasserkocher horno bouilloire forno bollitore waterkoker piekarnik czajnik духовка
    чайник *washer washing dryer *spülmaschine geschirrspüler waschmaschine *trockner lavavajillas lavadora vaisselle
    lavastoviglie lavatrice vaatwasser wasmachine zmywarka pralka посудомойка посудомийка стиралка стиральная пральна
    router modem server nas aquarium akwarium acuario acquario аквариум акваріум роутер сервер charger
    wallbox""").split()
_WHOLE = frozenset(word.lstrip("*") for word in _WORDS)
_ENDINGS = tuple(word[1:] for word in _WORDS if word.startswith("*"))
_HEATING = re.compile(fold(r"\b(ceiling|spot|strip) heat(er|ers|ing)\b|\b(warm floor|тёплый пол|тепла підлога)\b"))
"""Words that mean a heater together, though one of them is a light's or means nothing alone."""
_SUSPECT = re.compile("|".join((*_WHOLE, *fold("warm тёплый тепла").split())))
_JOINED = re.compile(r"[/+&]|[ _-]and[ _-]", re.IGNORECASE)
_PLACES = {"room", "house", "cupboard", "closet", "shed"}


def feeds_appliance(device: Device, own_name: str | None) -> bool:
    """Some platforms call every relay a lamp. "Fridge" is none, but "Fridge Light" and "Boiler Room" are."""
    if device.kind is not Kind.LIGHT or "brightness" in device.fields:
        return False
    return any(_names_an_appliance(name[:300]) for name in (device.name, own_name) if name)


def _names_an_appliance(name: str) -> bool:
    if not _SUSPECT.search(fold(name)):  # So that most names cost one search.
        return False
    # A plus mostly joins two loads, and a light that is left on does less harm than a freezer that is switched off.
    if len(parts := _JOINED.split(name)) > 1 and ("+" in name or not _share_a_light_word(parts)):
        return any(map(_names_an_appliance, parts))
    if _HEATING.search(wording(name)):
        name = _HEATING.sub("heater", wording(name))
    words = wording(name).split()
    said = (word for word, after in zip(words, [*words[1:], ""], strict=True) if after not in _PLACES)
    return any(word in _WHOLE or word.endswith(_ENDINGS) for word in said) and not names_a_light(name)


def _share_a_light_word(parts: list[str]) -> bool:
    """Two lights are meant by "Oven and Hob Lights" or "Licht Ofen/Herd". "Kitchen Fridge and Lights" feeds both."""
    first, last = (_HEATING.sub("heater", wording(part)).split() for part in (parts[0], parts[-1]))
    first = [word for word in first if not word.isdigit()]
    leads = any(map(names_a_light, first[:-1])) and not names_a_light(first[-1])
    return leads or any(map(names_a_light, last[1:]))
