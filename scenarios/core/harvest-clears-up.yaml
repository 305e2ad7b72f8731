name: anyone's harvest clears out released commands, and leaves delegated runs
rules: [O4]
profile: core
window: {polls: 0}
programs:
  server: [hang]
actors:
  alice:
    - run: server
    - enrol: helper
    - {run: server, owner: carol}
    - release: alice
    - sleep: 10
    - {harvest: carol, expect: []}
    - {standing: /, expect: [{what: helper}, {handle: bg-3}]}
