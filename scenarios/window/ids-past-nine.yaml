name: lists are sorted by number, so bg-10 follows bg-9
rules: [A3]
profile: core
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
    - enrol: i
    - enrol: j
    - standing: /
      expect: [{what: a}, {what: b}, {what: c}, {what: d}, {what: e},
               {what: f}, {what: g}, {what: h}, {what: i}, {what: j, handle: bg-10}]
