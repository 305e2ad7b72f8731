name: a released command does not go back to its run when that starts another
rules: [O1]
profile: core
window: {polls: 0}
programs:
  old: [hang]
  new: [hang]
actors:
  alice:
    - run: old
    - {release: alice, expect: 1}
    - run: new
    - {release: alice, expect: 1}
finally:
  - {harvest: alice, expect: []}
