-- The active model, why Redis last refused a rewrite, and the reports of the live workers.
local reports = {}
for i, worker in ipairs(call('ZRANGEBYSCORE', key('deadlines'), whole(now_ms()), '+inf')) do
  reports[i] = call('HGET', key('reports'), worker)
end
return {call('HMGET', key('meta'), 'model', 'rewrite_refusal'), reports}
