-- Argo CD's health check for each of Penstock's resources. docs/install.md says where it goes.
local status = obj.status or {}
local conditions = {}
for _, condition in ipairs(status.conditions or {}) do
  conditions[condition.type] = condition
end

local ready = conditions["Ready"]
if ready == nil or status.observedGeneration ~= obj.metadata.generation then
  return { status = "Progressing", message = "waiting for the operator" }
end

local health = "Degraded"
if ready.status == "True" then
  health = "Healthy"
elseif ready.reason == "Suspended" then
  health = "Suspended"
elseif conditions["Reconciling"] ~= nil then
  health = "Progressing"
elseif ready.status == "Unknown" then
  health = "Unknown"
end
return { status = health, message = ready.message }
