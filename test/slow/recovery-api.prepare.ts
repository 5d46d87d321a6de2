import "./data-guards.prepare";
