homeassistant: {country: DE, unit_system: metric}
demo:
energy:
slow_start:

input_boolean:
  guests: {name: Guests}
  shed_relay: {}
input_text:
  motto: {name: Motto}
  wifi: {name: Wifi phrase, mode: password, max: 20}
input_number:
  pool: {name: Pool target, min: 10, max: 35, step: 0.5, unit_of_measurement: °C}
input_select:
  season: {name: Season, options: [Summer, Winter]}
input_button:
  bell: {name: Bell}
input_datetime:
  wake: {name: Wake time, has_time: true}

light:
  - platform: group
    name: Downstairs Pair
    unique_id: downstairs_pair
    entities: [light.ceiling_lights, light.kitchen_lights]
cover:
  - platform: group
    name: All Openings
    entities: [cover.kitchen_window, cover.garage_door]
alarm_control_panel:
  - {platform: manual, name: Vault, unique_id: vault, code: "2468", arming_time: 0}

template:
  - switch:
      - name: Shed Relay
        unique_id: shed_relay
        state: "{{ is_state('input_boolean.shed_relay', 'on') }}"
        turn_on: {action: input_boolean.turn_on, target: {entity_id: input_boolean.shed_relay}}
        turn_off: {action: input_boolean.turn_off, target: {entity_id: input_boolean.shed_relay}}
      - name: Deaf Relay
        state: "{{ false }}"
        turn_on: {delay: 0}
        turn_off: {delay: 0}
  # As most real locks do, it answers at once and reports later. The tests write its reports.
  - lock:
      - name: Cellar Lock
        state: "{{ states('sensor.cellar_bolt') }}"
        lock: {delay: 0}
        unlock: {delay: 0}

scene:
  - name: Reading
    entities: {light.bed_light: {state: "on", brightness: 51}}
  - name: Welcome
    entities: {light.bed_light: "on", lock.front_door: unlocked}

script:
  wind_down:
    alias: Wind Down
    sequence: [{action: light.turn_off, target: {entity_id: light.bed_light}}]

automation:
  - id: greet
    alias: Greet Guests
    triggers: [{trigger: state, entity_id: input_boolean.guests, to: "on"}]
    actions: [{action: light.turn_on, target: {entity_id: light.bed_light}}]
