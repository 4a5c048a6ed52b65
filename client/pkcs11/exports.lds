{
  global: C_*;
  local: *;
};
