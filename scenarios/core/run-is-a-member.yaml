name: a delegated run is listed under its scope
rules: [D1]
profile: core
actors:
  alice:
    - {enrol: helper, scope: lab/room1, what: review}
    - {standing: lab, expect: [{handle: bg-1, scope: lab/room1, what: review, kind: run}]}
