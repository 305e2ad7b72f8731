name: an id is not given out again once its member has gone, and lists go by id
rules: [A3]
profile: core
window: {polls: 0}
programs:
  server: [hang]
actors:
  alice:
    - {enrol: first, scope: z}
    - {run: server, scope: y, expect: {handle: bg-2}}
    - {enrol: last, scope: x}
    - leave: last
    - {enrol: later, scope: a}
    - {standing: /, expect: [{handle: bg-1}, {handle: bg-2}, {handle: bg-4}]}
