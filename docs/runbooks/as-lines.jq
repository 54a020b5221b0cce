# Turns `kafsck dump-log --format json` into lines for kafka-console-producer.sh: key, tab, value.
# Run it with jq -nr. It stops at the first record that such a line would change, at a
# second topic, and at the end of a file that was cut off.
foreach (inputs, {type: "end"}) as $line ({}; {$line, before: .line.type, topic: (.topic // $line.topic)};
  if $line.type == "end" and .before != "summary" then error("the input was cut off")
  elif ($line.topic // .topic) != .topic then error("the input holds two topics")
  else $line
  end)
| select(.type == "record")
| if (has("key") and has("value") | not)
    or any(.key, .value; type == "object" or . == "NULL")
    or (.key // "" | test("[\t\r\n]"))
    or (.value // "" | test("[\r\n]"))
  then error("the record at offset \(.offset) is not one line of text: use Replay.java")
  else "\(.key // "NULL")\t\(.value // "NULL")"
  end
