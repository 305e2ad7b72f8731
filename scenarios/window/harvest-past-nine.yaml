name: a harvest is sorted by number too
rules: [A3]
profile: core
window: {polls: 0}
programs:
  ninth: [hang]
  tenth: [hang]
actors:
  parent:
    - enrol: a
    - enrol: b
    - enrol: c
    - enrol: d
    - enrol: e
    - enrol: f
    - enrol: g
    - enrol: h
    - run: ninth
    - run: tenth
    - halt: /
    - settle
    - harvest: parent
      expect: [{handle: bg-9}, {handle: bg-10}]
