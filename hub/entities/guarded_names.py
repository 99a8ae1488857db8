"""Devices that are guarded because of their name. A name can add a guard, and never removes one."""

import re

from hub.model import Device, Kind, Role
from hub.search.entity_meanings import LIGHTS
from hub.search.terms import Term, parse
from hub.search.tokenizer import wording
from hub.store import Store
from hub.text import fold

# Folded words in every language of `search/words`. A `*` stands for the rest of a compound or an ending.
_WORDS = {
    "a laser": "*laser* лазер*",
    "a smoke machine": """haze hazer* fog fogger* fogmachine* fazer* smokemachine* nebel nebelmaschine* dunstmaschine*
        rauchmaschine* brouillard brume niebla neblina nebbia rookmachine* mistmachine* nevelmachine* mgła mgły
        dymiark* хеизер* дыммашин* дымогенератор* дымовая диммашин* димогенератор* туман тумана туману""",
    "pyrotechnics": """pyro* piro pirotec* firework* flame flames flamer flamethrower* sparkular feuerwerk* flammen*
        artifice artificio artificiales vuurwerk* fajerwerk* пиро пиротехн* піро піротехн* феиерверк* феєрверк*""",
    "a gate": """gate gates sidegate maingate frontgate backgate slidegate barrier tor tore aussentor* haupttor*
        torimpuls* apricancello vorota kalitka hoftor* gartentor* rolltor* schiebetor* einfahrtstor* einfahrttor*
        eingangstor* drehtor* sektionaltor* torantrieb* toroffner* torsteuerung* pforte gartenpforte schranke portail*
        portillon* barriere porton portones cancela verja barrera cancello cancelli cancelletto sbarra *poort *poorten
        poortopener hek tuinhek schuifhek toegangshek slagboom brama bramy brame furtk* szlaban* ворота ворот воріт
        калитк* шлагбаум* брама брами браму хвіртк*""",
    "a door": """door doors garagedoor* frontdoor backdoor sidedoor doorstrike strike garagentor* tur ture turen tuer
        tuere tueren haustu* *eingangstu* gartentu* garagentu* kellertu* hintertu* wohnungstu* terrassentu* turoffner*
        tueroeffner* tursummer* porte portes gache puerta puertas abrepuertas porta portone apriporta basculante *deur
        *deuren deuropener drzwi elektrozaczep* дверь двери двері двереи""",
    "a lock": """lock locks unlock doorlock* maglock* deadbolt* latch *schloss serrure* verrou* cerradura* cerrojo*
        *serratura serrature slot deurslot* zamek zamka rygiel *замок замка замки""",
    "smoke": "smoke rauch fumee humo fumo rook dym dymu дым дыма дим диму",
}
_WAYS_IN = {"a gate", "a door", "a lock"}
_DANGEROUS_LIGHTS = {"a laser", "a smoke machine", "pyrotechnics"}
_PATTERNS = {what: fold(words).replace(" ", "|") for what, words in _WORDS.items()}
_GARAGE = "garage|garaje|cochera|autorimessa|garaz|гараж"
_OPENER = (
    "open|opener|unlock|pulse|impuls|motor|moteur|motore|offner|antrieb|abrir|serranda|naped|привод|привід|открыть"
)
_WHICH_ONE = r"\d+|left|right|big|small|main|up|down|relay|switch|button"
_BESIDE_IT = "posts?|pillars?|piers?|bollards?|above|wreath|christmas|child|cupboard|wardrobe|serviettes?"
"""Words that make it a lamp at a gate, or a door or lock that lets nobody in."""
_SUSPECT = re.compile("|".join((*_PATTERNS.values(), _GARAGE)).replace("*", ""))
_PARTS = {"gate", "door", "lock", "smoke", "smoke_machine", "laser", "switch", "socket", "dimmer", "button", "power"}
_PARTS |= {"contact", "automation", "scene"}
"""What a name may also say of such a relay. Any other sort of device is what the name is really about."""
_LIGHT_WORDS = {"light", "ceiling", *LIGHTS}
_APPLIANCES = {"doorbell", "camera", "printer", "fridge", "freezer", "oven", "dishwasher", "washer", "charger"}


class NameGuards:
    """Remembers the first name that guarded each device, so that no later rename, here or on its platform, lifts it."""

    def __init__(self, store: Store) -> None:
        self._seen = store.documents("name_guards", tuple[str, str])

    def __call__(self, entity_id: str, device: Device, names: tuple[str, ...]) -> tuple[str, bool] | None:
        """Return why a device with these names is guarded, and whether that holds in both directions."""
        if not _is_generic(device):
            return None
        seen = self._seen.get(entity_id)
        if not seen or seen[1] not in _WAYS_IN:
            for name in names:
                what = hazard_in(name, device)
                if what and (not seen or what in _WAYS_IN):
                    seen = self._seen[entity_id] = name[:100], what
                    break
        if not seen:
            return None
        name, what = seen
        always = what in _WAYS_IN and device.kind is not Kind.COVER
        return f"{'the' if name in names else 'its former'} name '{name}' suggests {what}", always


def hazard_in(name: str, device: Device) -> str | None:
    """Return what a name says that a relay works, if that needs a guard. "Gate Lamp" is a lamp."""
    if not _SUSPECT.search(fold(name)):  # So that most names cost one search, and no word list is loaded for them.
        return None
    words = wording(name[:300]).split()
    found = (what for what, pattern in _PATTERNS.items() if _has_word(pattern, words))
    if not (what := next(found, None) or ("a door" if _is_garage_opener(words, device) else None)):
        return None
    if device.kind is Kind.COVER and not (
        what == "a gate" or (what == "a door" and _has_word("garage*|" + _GARAGE, words))
    ):
        return None  # A blind is often named after the door that it hangs at.
    terms = parse(name[:300])
    said = {meaning for term in terms for meaning in _describes(term)}
    others = said - _PARTS
    if what in _DANGEROUS_LIGHTS or "smoke_machine" in said:
        return None if others & _APPLIANCES else what
    if any("and" in term.grammar or term.text == "+" for term in terms[1:-1]) or " & " in name:
        return what  # "Gate and Lamp" works both.
    if "/" in name and any(hazard_in(part, device) for part in name[:300].split("/")):
        return what  # So may "Gate/Lamp", unlike "Gate Lamp 1/2".
    if _has_word(_OPENER, words):
        return None if others - _APPLIANCES else what  # A doorbell can unlock, but an opener's light is a light.
    return None if others or _has_word(_BESIDE_IT, words) else what


def names_a_light(name: str) -> bool:
    return any(term.meanings & _LIGHT_WORDS for term in parse(name))


def _describes(term: Term) -> frozenset[str]:
    """A word for a light counts even as an abbreviation or in another form."""
    return term.things | (term.sure & _APPLIANCES) | (term.meanings & _LIGHT_WORDS)


def _has_word(pattern: str, words: list[str]) -> bool:
    return any(map(re.compile(pattern.replace("*", ".*")).fullmatch, words))


def _is_garage_opener(words: list[str], device: Device) -> bool:
    """A lamp that is only called "Garage" lights it, but a plain relay of that name may well open it."""
    plain = device.kind in (Kind.SWITCH, Kind.COVER) and not device.role
    alone = plain and sum(not _has_word(_WHICH_ONE, [word]) for word in words) == 1
    return _has_word(_GARAGE, words) and (alone or _has_word(_OPENER, words))


def _is_generic(device: Device) -> bool:
    """Its platform knows only that it switches, dims, moves or triggers something."""
    if device.kind is Kind.COVER:
        return device.role in (None, Role.BLIND)
    if device.kind is Kind.BUTTON:
        return bool(device.actions) and not device.secondary
    plain = device.kind in (Kind.LIGHT, Kind.SWITCH) and device.role in (None, Role.SOCKET)
    return plain and "color" not in device.fields and "kelvin" not in device.fields
