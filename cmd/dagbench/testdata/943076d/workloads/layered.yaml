version: 1
tasks:
  - {synthetic: compute, cost: 5.1463299350047365}
  - {synthetic: compute, cost: 4.048507260986828}
  - {synthetic: compute, cost: 7.411691363818771}
  - {synthetic: compute, cost: 7.892417628962432}
  - {after: ["#0", "#2"], synthetic: memory, cost: 5.685912350297166}
  - {after: ["#0", "#1"], synthetic: memory, cost: 4.175691061893211}
  - {after: ["#0", "#3"], synthetic: memory, cost: 4.458480254228752}
  - {after: ["#1", "#3"], synthetic: memory, cost: 5.928735291841633}
