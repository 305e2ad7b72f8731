name: a listing and a halt go by whole segments
rules: [A2]
profile: core
actors:
  alice:
    - {enrol: top, scope: lab}
    - {enrol: below, scope: lab/a/b}
    - {enrol: beside, scope: lab2}
    - {standing: lab, expect: [{what: top}, {what: below}]}
    - {standing: la, expect: []}
    - {halt: lab/a, expect: 1}
