name: what a failed harvest took goes back only if neither a release nor a close came meanwhile
rules: [O5, R1]
window: {polls: 0}
cases:
  - {before: settle, meanwhile: &release {release: alice, expect: 0}, left: 0}
  - {before: {release: alice}, meanwhile: *release, left: 0}
  - {before: settle, meanwhile: close, left: 0}
  - {before: {release: alice}, meanwhile: {release: bob, expect: 0}, left: 3}
programs:
  build: [{out: "built\n"}]
  launcher: [{child: daemon}]
  daemon: [hang]
faults:
  - {at: read, nth: 1, stall: 10}
  - {at: read, nth: 2, interrupt: true}
actors:
  alice:
    - $before
    - run: build
    - run: launcher
    - run: build
    - sleep: 10
    - {harvest: alice, expect: {error: interrupted}}
    - {scratch: , expect: $left}
  bob:
    - sleep: 15
    - $meanwhile
