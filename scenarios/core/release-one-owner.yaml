name: a release kills its owner's commands and no other's
rules: [R1]
profile: core
window: {polls: 0}
programs:
  mine: [{out: "secret\n"}, hang]
  theirs: [hang]
actors:
  alice:
    - run: mine
    - {run: theirs, owner: bob}
    - sleep: 10
    - {release: alice, expect: 1}
    - {standing: /, expect: [{what: mine}, {what: theirs}]}
finally:
  - {alive: mine, expect: 0}
  - {alive: theirs, expect: 1}
  - {harvest: alice, expect: []}
