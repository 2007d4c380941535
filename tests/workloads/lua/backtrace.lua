-- The VM's own backtrace, as JSON: [name, file, line] of each frame from `level` outwards.
local function quoted(text)
  return text and '"' .. text:gsub('[\\"]', "\\%0") .. '"' or "null"
end

return function(level)
  local frames = {}
  for at = level + 1, math.huge do
    local info = debug.getinfo(at, "nSl")
    if not info then break end
    local file = info.source:match("^[@=](.*)") or info.short_src
    if info.what == "C" then
      frames[#frames + 1] = "[" .. quoted(info.name or "?") .. ",null,null]"
    elseif info.what ~= "tail" then
      local name = info.name or info.linedefined == 0 and "main chunk"
        or ("function <%s:%d>"):format(file, info.linedefined)
      frames[#frames + 1] = ("[%s,%s,%d]"):format(quoted(name), quoted(file), info.currentline)
    end
  end
  return table.concat(frames, ",")
end
