name: Ctrl-C while the table is held does not poison it
rules: [R3]
window: {polls: 0}
programs: {server: [hang]}
actors:
  alice:
    - run: server
    - {interrupt: , expect: {error: interrupted}}
    - {halt: /, expect: 1}
