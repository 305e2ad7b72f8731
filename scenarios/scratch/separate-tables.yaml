name: a halt or a close of one table leaves another alone
rules: [S2, A3, H5]
window: {polls: 1, interval_ms: 20}
backlogs:
  one: {host: a, pid: 7}
  two: {host: a, pid: 7}
programs:
  server: [hang]
  build: [{out: "built\n"}, {sleep: 100}]
actors:
  alice:
    - {run: server, backlog: one, expect: {handle: bg-1}}
    - {run: build, backlog: two, expect: {handle: bg-1}}
    - {halt: /, backlog: one, expect: 1}
    - {close: null, backlog: one}
    - sleep: 100
    - {harvest: alice, backlog: two, expect: [{exit_code: 0, stdout: "built\n"}]}
