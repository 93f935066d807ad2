export const launchList=()=>({}), launchView=()=>null;
