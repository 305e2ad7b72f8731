name: a halt marks the runs that it covers, and an unknown id is not stopping
rules: [D2]
profile: core
actors:
  alice:
    - {enrol: inside, scope: lab}
    - {enrol: outside, scope: shop}
    - {stopping: inside, expect: false}
    - halt: lab
    - {stopping: inside, expect: true}
    - {stopping: outside, expect: false}
    - {stopping: bg-9, expect: false}
