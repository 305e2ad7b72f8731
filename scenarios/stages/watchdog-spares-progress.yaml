name: a turn with one new call is no repetition, even beside a repeated one
rules: [V8]
programs: {same: [{out: same}], one: [], two: [], three: [], four: []}
actors:
  agent:
    - drive: review
      stages: {repeats: 2}
      waves: [[same, one], [two, same], [same, three], [same], [same, four], [same], [four]]
      expect: {how: done}
